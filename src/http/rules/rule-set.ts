import { HeadgateError, show } from '../../common/errors.js';
import type { LazyContext } from '../request-context.js';
import { PathIndex } from './path-index.js';
import type { Pattern } from './path-pattern.js';
import type { Rule } from './rule.js';

/** A rule that covers a request, and the pattern by which it does. */
export interface Match<Req, Res> {
  readonly rule: Rule<Req, Res>;
  readonly pattern: Pattern | undefined;
  /** The rule's place in the list. */
  readonly order: number;
}

/** A middleware's rules. It finds those that cover a request without trying each. */
export class RuleSet<Req, Res> {
  readonly rules: readonly Rule<Req, Res>[];
  /** The name of every tier that a rule lists. */
  readonly tierNames: ReadonlySet<string>;
  /** Whether any rule is a shadow. */
  readonly hasShadow: boolean;
  /** Whether any rule has `count`. */
  readonly hasCount: boolean;
  /** Whether any rule has a function that reads the request. */
  readonly hasCallbacks: boolean;
  /** The rules without `paths`. */
  readonly #everywhere: Match<Req, Res>[] = [];
  readonly #index: PathIndex<Match<Req, Res>> | undefined;
  readonly #coversAll: boolean;

  constructor(rules: readonly Rule<Req, Res>[]) {
    this.rules = rules;
    this.tierNames = new Set(rules.flatMap(({ tiers }) => [...tiers.keys()]));
    this.hasShadow = rules.some(({ shadow }) => shadow);
    this.hasCount = rules.some(({ count }) => count !== 'all');
    this.hasCallbacks = rules.some(({ hasCallbacks }) => hasCallbacks);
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
  match(context: LazyContext<Req>): readonly Match<Req, Res>[] {
    if (this.#coversAll) return this.#everywhere;
    const found = this.#everywhere.slice();
    if (this.#index !== undefined) {
      const { path } = context;
      const routedPath = context.reader.routedPath?.(context.request) ?? path;
      this.#index.collect(path, found);
      if (routedPath !== path) this.#index.collect(routedPath, found);
      // Even a short sort is slow, and the matches are usually in order already.
      if (found.some((match, at) => at > 0 && match.order <= found[at - 1].order)) found.sort(byOrderThenRank);
    }
    return found.filter(({ rule }, at) => (at === 0 || rule !== found[at - 1].rule) && rule.covers(context));
  }
}

function byOrderThenRank<Req, Res>(one: Match<Req, Res>, other: Match<Req, Res>): number {
  return one.order - other.order || ((one.pattern?.rank ?? '') < (other.pattern?.rank ?? '') ? -1 : 1);
}
