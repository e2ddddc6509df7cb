import { invalid } from '../common/errors.js';
import { oneOf } from '../common/options.js';
import type { Controls, Subject } from '../http/controls.js';
import type { RuleDescription } from '../http/rules/describe.js';
import { describeLimits } from '../policy/describe.js';
import { toField } from '../server/exchange.js';
import type { Store } from '../stores/store.js';
import { Activity } from './activity.js';
import type { ClientState, RefusedClient, RuleState, State, StoreState } from './protocol.js';

const CLIENTS_SHOWN = 15;

/** A rule on the page. */
interface Entry {
  readonly middleware: Controls;
  readonly label: string;
  readonly rule: RuleDescription;
}

/** What the live page knows and can do, apart from HTTP. */
export class Board {
  readonly #activity = new Activity();
  #entries = new Map<string, Entry>();
  #stores: Store[] = [];

  /** Shows these in place of any before. A rule that keeps its name and its middleware's place keeps its history. */
  show(middlewares: readonly Controls[]): void {
    this.#entries = new Map();
    this.#stores = [...new Set(middlewares.map(({ store }) => store))];
    middlewares.forEach((middleware, place) => {
      const { name, rules } = middleware.describe();
      const ruleIds = new Map<string, string>();
      for (const rule of rules) {
        const id = `${place}/${rule.name}`;
        const label = middlewares.length > 1 && name !== rule.name ? `${name}: ${rule.name}` : rule.name;
        ruleIds.set(rule.name, id);
        this.#entries.set(id, { middleware, label, rule });
      }
      middleware.on('decision', (event) => this.#activity.record(event, ruleIds));
    });
  }

  /** Runs what should be a `Command`. A wrong one throws a `HeadgateError`. */
  async run(command: Record<string, unknown>): Promise<State | ClientState> {
    const action = oneOf('action', command.action, ['state', 'peek', 'reset', 'block']);
    if (action === 'state') return this.#state();
    const id = toField('rule', command.rule);
    const entry = this.#entries.get(id);
    if (entry === undefined) throw invalid('UNKNOWN_RULE', 'rule', id, 'Choose one of the present rules.');
    const { middleware, rule } = entry;
    const subject = toSubject(command);
    // Where a function of the request chooses the limit, only a refusal can tell us what it was.
    const chosen = [rule.limit, ...Object.values(rule.tiers)].includes('function');
    const measured = { ...subject, ...(chosen && subject.client && this.#activity.lastTerms(id, subject.client)) };
    if (action === 'reset') await middleware.reset(rule.name, measured);
    if (action === 'block') await middleware.block(rule.name, subject, toField('duration', command.duration));
    const { allowed, reason, degraded, retryAfterMs, limits } = await middleware.peek(rule.name, measured);
    return { allowed, reason, degraded, retryAfterMs, limits };
  }

  async #state(): Promise<State> {
    const stores = await Promise.all(this.#stores.map(storeState));
    const timeline = this.#activity.timeline();
    const [allowed, refused] = timeline.slice(1).map((counts) => counts.reduce((sum, count) => sum + count, 0));
    const rules = [...this.#entries].map(([id, entry]) => this.#ruleState(id, entry));
    const clients = this.#activity.mostRefused(CLIENTS_SHOWN).flatMap((client) => this.#listed(client));
    return { allowed, refused, timeline, rules, clients, stores };
  }

  #ruleState(id: string, { label, rule }: Entry): RuleState {
    return {
      id,
      name: label,
      covers: coverage(rule),
      limits: allowances(rule),
      tiers: Object.keys(rule.tiers),
      perRoute: rule.per.includes('route'),
      shadow: rule.shadow,
      ...this.#activity.tally(id),
    };
  }

  /** A look-up covers all of a rule's own paths, so it needs a route only where the framework named one. */
  #listed(client: RefusedClient): RefusedClient[] {
    const rule = this.#entries.get(client.rule)?.rule;
    if (rule === undefined) return [];
    const ownRoute = !rule.per.includes('route') || (rule.paths ?? ['*']).includes(client.route as string);
    return [ownRoute ? { ...client, route: undefined } : client];
  }
}

function coverage({ methods, paths, except }: RuleDescription): string {
  const covered = [methods?.join(', '), paths?.join(', ')].filter(Boolean).join(' ') || 'All requests';
  return except.length === 0 ? covered : `${covered}, except ${except.join(', ')}`;
}

function allowances({ limit, tiers }: RuleDescription): string[] {
  return [describeLimits(limit), ...Object.entries(tiers).map(([tier, own]) => `${tier}: ${describeLimits(own)}`)];
}

async function storeState(store: Store): Promise<StoreState> {
  const usedBytes = await store.usedBytes().catch(() => undefined);
  return { ...store.status(), usedBytes };
}

function toSubject({ by, value, tier, route }: Record<string, unknown>): Subject<never> {
  return {
    [oneOf('by', by, ['address', 'id', 'key', 'client'])]: toField('value', value),
    tier: tier === undefined ? undefined : toField('tier', tier),
    route: route === undefined ? undefined : toField('route', route),
  };
}
