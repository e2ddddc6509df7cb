import { detach } from '../common/text.js';
import type { Subject } from '../http/controls.js';
import type { RequestEvent, RuleResult } from '../http/events.js';
import type { LimiterDecision } from '../limiter/limiter-decision.js';
import { Leaders } from './leaders.js';
import type { RefusedClient, Tally, Timeline } from './protocol.js';

const MINUTES_KEPT = 10;
const CLIENTS_KEPT_A_MINUTE = 500;
const MAX_REQUEST = 200;

/** The limit that refused a request, and the method that it was counted under. */
export type Terms = Pick<Subject, 'limit' | 'method'>;

interface LastRefusal {
  shown: Omit<RefusedClient, 'refused'>;
  terms: Terms;
}

/** What was decided in one minute of the clock. */
class Minute {
  /** Requests, by second. */
  readonly allowed = new Float64Array(60);
  readonly refused = new Float64Array(60);
  readonly rules = new Map<string, Tally>();
  readonly clients = new Leaders<LastRefusal>(CLIENTS_KEPT_A_MINUTE);

  constructor(readonly startSecond: number) {}
}

/** The last ten minutes of decisions, in bounded memory and with no timer. */
export class Activity {
  #minutes: Minute[] = [];

  /** Counts a request. `ruleIds` has the id of each rule of its middleware, by name. */
  record(event: RequestEvent, ruleIds: ReadonlyMap<string, string>): void {
    const second = epochSecond();
    const minute = this.#minuteOf(second);
    (event.decision.allowed ? minute.allowed : minute.refused)[second - minute.startSecond]++;
    for (const result of event.rules) {
      const rule = ruleIds.get(result.name) as string;
      let tally = minute.rules.get(rule);
      if (tally === undefined) {
        tally = { allowed: 0, refused: 0 };
        minute.rules.set(rule, tally);
      }
      if (result.allowed) {
        tally.allowed++;
      } else {
        tally.refused++;
        minute.clients.add(`${rule}\n${result.client}`, toLastRefusal(rule, result, event));
      }
    }
  }

  /** Requests in each second, up to the present one. */
  timeline(): Timeline {
    const now = epochSecond();
    const first = firstSecondKept(now);
    const seconds = Array.from({ length: now - first + 1 }, (_, at) => first + at);
    const column = (outcome: keyof Tally): number[] =>
      seconds.map((second) => this.#find(second)?.[outcome][second % 60] ?? 0);
    return [seconds, column('allowed'), column('refused')];
  }

  /** What one rule has said. */
  tally(rule: string): Tally {
    const total = { allowed: 0, refused: 0 };
    for (const { rules } of this.#recent(epochSecond())) {
      total.allowed += rules.get(rule)?.allowed ?? 0;
      total.refused += rules.get(rule)?.refused ?? 0;
    }
    return total;
  }

  /** The clients that were refused most, each under one rule. */
  mostRefused(most: number): RefusedClient[] {
    const all = new Leaders<LastRefusal>(MINUTES_KEPT * CLIENTS_KEPT_A_MINUTE);
    for (const { clients } of this.#recent(epochSecond())) {
      for (const { key, note, count } of clients.top(CLIENTS_KEPT_A_MINUTE)) all.add(key, note, count);
    }
    return all.top(most).map(({ note, count }) => ({ ...note.shown, refused: count }));
  }

  /** The terms on which a rule last refused a client, if it has lately. */
  lastTerms(rule: string, client: string): Terms | undefined {
    return this.#minutes.map(({ clients }) => clients.noteOf(`${rule}\n${client}`)).findLast(Boolean)?.terms;
  }

  #find(second: number): Minute | undefined {
    return this.#minutes.findLast(({ startSecond }) => second >= startSecond && second < startSecond + 60);
  }

  #minuteOf(second: number): Minute {
    const found = this.#find(second);
    if (found !== undefined) return found;
    const minute = new Minute(second - (second % 60));
    this.#minutes = [...this.#recent(second), minute];
    return minute;
  }

  /** Minutes ahead of `now` are left out too, as the clock can step back. */
  #recent(now: number): Minute[] {
    return this.#minutes.filter(({ startSecond }) => startSecond >= firstSecondKept(now) && startSecond <= now);
  }
}

function epochSecond(): number {
  return Math.floor(Date.now() / 1000);
}

function firstSecondKept(now: number): number {
  return now - (now % 60) - (MINUTES_KEPT - 1) * 60;
}

function toLastRefusal(rule: string, { client, tier, route, decision }: RuleResult, event: RequestEvent): LastRefusal {
  const request = detach(`${event.method} ${event.path.slice(0, MAX_REQUEST)}`);
  return {
    shown: { rule, client: detach(client), tier, route, request, address: detach(event.address) },
    terms: { limit: (decision as LimiterDecision).limitSet.limits, method: event.method },
  };
}
