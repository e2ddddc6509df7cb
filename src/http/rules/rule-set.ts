import { HeadgateError, show } from '../../common/errors.js';
import type { MaybePromise } from '../../common/maybe-promise.js';
import type { Visit } from '../request-context.js';
import { PathIndex } from './path-index.js';
import type { Pattern } from './path-pattern.js';
import type { Hit, Rule } from './rule.js';

/** A rule that covers a request, and the pattern by which it does. */
export interface Match<Req, Res> {
  readonly rule: Rule<Req, Res>;
  readonly pattern: Pattern | undefined;
  /** The rule's place in the list. */
  readonly order: number;
}

/** A middleware's rules. It finds those that cover a request without trying each. */
export class RuleBook<Req, Res> {
  readonly rules: readonly Rule<Req, Res>[];
  /** The rules without `paths`. */
  readonly #everywhere: Match<Req, Res>[] = [];
  readonly #index: PathIndex<Match<Req, Res>> | undefined;
  readonly #coversAll: boolean;

  constructor(rules: readonly Rule<Req, Res>[]) {
    this.rules = rules;
    const index = new PathIndex<Match<Req, Res>>();
    const names = new Set<string>();
    rules.forEach((rule, order) => {
      if (names.has(rule.name)) {
        const message = `Two rules are named ${show(rule.name)}, and would share their counters. Give each its own name.`;
        throw new HeadgateError('SHARED_STATE', message, { option: 'name', value: rule.name });
      }
      names.add(rule.name);
      if (rule.scope.paths === undefined) this.#everywhere.push({ rule, pattern: undefined, order });
      for (const pattern of rule.scope.paths ?? []) index.add(pattern, { rule, pattern, order });
    });
    this.#index = this.#everywhere.length < rules.length ? index : undefined;
    this.#coversAll = rules.every(({ scope }) => !scope.paths && !scope.methods && scope.except.length === 0);
  }

  /** The rules that cover a request, in order, each with its most specific pattern. */
  match(visit: Visit<Req>): readonly Match<Req, Res>[] {
    if (this.#coversAll) return this.#everywhere;
    const found = this.#everywhere.slice();
    if (this.#index !== undefined) {
      const { path } = visit;
      const routedPath = visit.reader.routedPath?.(visit.request) ?? path;
      this.#index.collect(path, found);
      if (routedPath !== path) this.#index.collect(routedPath, found);
      // Sorting is slow to start, and matches mostly come in order.
      if (found.some((match, at) => at > 0 && match.order <= found[at - 1].order)) found.sort(byOrderThenRank);
    }
    return found.filter(({ rule }, at) => (at === 0 || rule !== found[at - 1].rule) && rule.covers(visit));
  }
}

/** The claims of the matches. Their callbacks run one at a time, so one that fails leaves none running. */
export function claimAll<Req, Res>(
  visit: Visit<Req>,
  matches: readonly Match<Req, Res>[],
): MaybePromise<readonly Hit<Req, Res>[]> {
  // Made at its full size, which costs less than growing it.
  const hits = new Array<Hit<Req, Res>>(matches.length);
  let count = 0;
  for (let at = 0; at < matches.length; at++) {
    const hit = matches[at].rule.claim(visit, matches[at].pattern);
    if (hit instanceof Promise) return claimRest(visit, hits.slice(0, count), hit, matches.slice(at + 1));
    if (hit !== undefined) hits[count++] = hit;
  }
  return count === hits.length ? hits : hits.slice(0, count);
}

async function claimRest<Req, Res>(
  visit: Visit<Req>,
  made: Hit<Req, Res>[],
  pending: Promise<Hit<Req, Res> | undefined>,
  rest: readonly Match<Req, Res>[],
): Promise<readonly Hit<Req, Res>[]> {
  return made.concat((await pending) ?? [], await claimAll(visit, rest));
}

function byOrderThenRank<Req, Res>(one: Match<Req, Res>, other: Match<Req, Res>): number {
  return one.order - other.order || ((one.pattern?.rank ?? '') < (other.pattern?.rank ?? '') ? -1 : 1);
}
