import { hostname } from 'node:os';
import { invalid } from '../common/errors.js';
import { oneOf } from '../common/options.js';
import type { Controls } from '../http/controls.js';
import { describeOutage, describeRule } from '../policy/describe.js';
import { toField } from '../server/exchange.js';
import { isLocal } from '../stores/store.js';
import { Activity } from './activity.js';
import { listBlocks } from './blocks.js';
import { block, reset, unblock } from './lookup/changes.js';
import type { FindClient } from './lookup/identity.js';
import { reportOn } from './lookup/report.js';
import { search } from './lookup/search.js';
import { Sightings } from './lookup/sightings.js';
import type { Answers, Overview, RuleSummary } from './protocol.js';
import { ruleFinder, rulesOf, type ShownRule } from './rules.js';
import { storeName, summarizeStore } from './stores.js';

const CLIENTS_SHOWN = 15;

/** What the live page knows and can do, apart from HTTP. */
export class LivePage {
  readonly #activity = new Activity();
  readonly #sightings = new Sightings();
  #middlewares: readonly Controls[] = [];

  constructor(private readonly findClient?: FindClient) {}

  /** Shows these middlewares in place of any that were shown before. */
  show(middlewares: readonly Controls[]): void {
    this.#middlewares = middlewares;
    for (const middleware of middlewares) {
      const ruleNamed = ruleFinder(middlewares, middleware);
      middleware.on('decision', (event) => {
        this.#activity.record(event, ruleNamed);
        for (const result of event.rules) this.#sightings.record(ruleNamed(result.name), result, event);
      });
    }
  }

  /** Checks a `PageCommand` and runs it. A wrong one throws a `HeadgateError`. */
  async run(command: Record<string, unknown>): Promise<Answers[keyof Answers]> {
    const action = oneOf('action', command.action, ['overview', 'blocks', 'lookup', 'reset', 'unblock', 'block']);
    const rules = rulesOf(this.#middlewares);
    if (action === 'overview') return this.#overview(rules);
    if (action === 'blocks') return listBlocks(rules);

    const found = await search(toField('query', command.query), rules, this.#sightings, this.findClient);
    if (action === 'lookup') return reportOn(found);
    const chosen = found.rules.filter(({ rule }) => command.rule === undefined || rule.id === command.rule);
    if (chosen.length === 0) throw invalid('UNKNOWN_RULE', 'rule', command.rule, 'Choose one of the present rules.');
    if (action === 'block') return block(chosen, toField('duration', command.duration));
    return action === 'reset' ? reset(chosen) : unblock(chosen);
  }

  async #overview(rules: readonly ShownRule[]): Promise<Overview> {
    const distinctStores = [...new Set(this.#middlewares.map(({ store }) => store))];
    const stores = await Promise.all(distinctStores.map((store) => summarizeStore(store, rules)));
    const timeline = this.#activity.timeline();
    const [allowed, refused, shed] = timeline.slice(1).map((counts) => counts.reduce((sum, count) => sum + count, 0));
    const sheds = this.#middlewares.some((middleware) => middleware.describe().shed !== undefined);
    return {
      process: `${hostname()}, process ${process.pid}`,
      middlewareCount: this.#middlewares.length,
      allowed,
      refused,
      shed: sheds ? { total: shed, ...this.#activity.shedBy() } : undefined,
      timeline,
      rules: rules.map((rule) => this.#summarizeRule(rule)),
      // A reload may have removed a client's rule.
      clients: this.#activity
        .mostRefused(CLIENTS_SHOWN)
        .filter(({ rule }) => rule === undefined || rules.some(({ id }) => id === rule)),
      stores,
    };
  }

  #summarizeRule(rule: ShownRule): RuleSummary {
    const { id, label, shadow, heldSlots, middleware } = rule;
    const outage = isLocal(middleware.store) ? [] : describeOutage(rule, storeName(middleware.store));
    const sentences = [...describeRule(rule), ...outage];
    return { id, name: label, shadow, heldSlots, sentences, ...this.#activity.countsOf(id) };
  }
}
