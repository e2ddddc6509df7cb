import { Cache } from '../../common/cache.js';
import { detach } from '../../common/text.js';
import type { RequestEvent, RuleResult } from '../../http/events.js';
import type { Limit } from '../../limits/limit.js';
import type { ShownRule } from '../rules.js';

const CLIENTS_KEPT_A_RULE = 10_000;
const COUNTERS_KEPT_A_CLIENT = 16;

/** What a rule applied to the last request on one of a client's counters. */
export interface Sighting {
  readonly tier: string | undefined;
  readonly limits: readonly Limit[];
  /** Each is set only if the rule has a separate counter for it. */
  readonly method: string | undefined;
  readonly route: string | undefined;
}

interface RuleSightings {
  /** The newest first. */
  readonly byClient: Cache<readonly Sighting[]>;
  /** These are patterns from the application's own code, so there are few. */
  readonly routes: Set<string>;
}

/** Remembers what only a request can show: the tier, the limits and the routes of this process's latest clients. */
export class Sightings {
  readonly #rules = new Map<string, RuleSightings>();

  record(rule: ShownRule, result: RuleResult, event: RequestEvent): void {
    const { tier, client, allowed } = result;
    const tierMatters = rule.hasTiers && (tier !== undefined || client !== event.address);
    // The rule's options say all there is to know about most requests, and so those cost nothing here.
    if (allowed && !tierMatters && rule.limit !== 'function' && rule.per.length === 0) return;
    const { byClient, routes } = this.#of(rule);
    const method = rule.per.includes('method') ? event.method : undefined;
    const route = rule.per.includes('route') ? result.route : undefined;
    const limits = result.appliedLimits;
    const earlier = byClient.get(client) ?? [];
    const isSameCounter = (each: Sighting): boolean => each.method === method && each.route === route;
    if (earlier.length > 0 && isSameCounter(earlier[0]) && earlier[0].limits === limits && earlier[0].tier === tier) {
      return;
    }
    if (route !== undefined) routes.add(route);
    const others = earlier.filter((each) => !isSameCounter(each)).slice(0, COUNTERS_KEPT_A_CLIENT - 1);
    byClient.set(detach(client), [{ tier, limits, method, route }, ...others]);
  }

  /** What a rule last applied to a client, the newest first. */
  ofClient(rule: ShownRule, client: string): readonly Sighting[] {
    return this.#of(rule).byClient.get(client) ?? [];
  }

  /** The routes that any client has called under a rule with a counter for each route. */
  routesOf(rule: ShownRule): ReadonlySet<string> {
    return this.#of(rule).routes;
  }

  #of({ id }: ShownRule): RuleSightings {
    let sightings = this.#rules.get(id);
    if (sightings === undefined) {
      sightings = { byClient: new Cache(CLIENTS_KEPT_A_RULE), routes: new Set() };
      this.#rules.set(id, sightings);
    }
    return sightings;
  }
}
