import { detach } from '../common/text.js';
import type { RequestEvent } from '../http/events.js';
import { Leaders } from './leaders.js';
import type { DecisionCounts, RefusedClient, ShedSummary, Timeline } from './protocol.js';
import type { ShownRule } from './rules.js';

const MINUTES_KEPT = 10;
const CLIENTS_KEPT_A_MINUTE = 500;
const MAX_PATH_LENGTH = 200;

type LastRefusal = Omit<RefusedClient, 'refused'>;

/** What was decided in one minute of the clock. */
class Minute {
  // Requests, by second.
  readonly allowed = new Float64Array(60);
  readonly refused = new Float64Array(60);
  readonly shed = new Float64Array(60);
  readonly shedBy: Omit<ShedSummary, 'total'> = { byPriority: {}, byBottleneck: {} };
  readonly rules = new Map<string, DecisionCounts>();
  readonly clients = new Leaders<LastRefusal>(CLIENTS_KEPT_A_MINUTE);

  constructor(readonly startSecond: number) {}

  countsOf(rule: string): DecisionCounts {
    let counts = this.rules.get(rule);
    if (counts === undefined) {
      counts = { allowed: 0, refused: 0 };
      this.rules.set(rule, counts);
    }
    return counts;
  }

  addRefusal(rule: string | undefined, client: string, { method, path, address }: RequestEvent): void {
    const request = detach(`${method} ${path.slice(0, MAX_PATH_LENGTH)}`);
    this.clients.add(`${rule}\n${client}`, { rule, client: detach(client), request, address: detach(address) });
  }
}

/** The last ten minutes of decisions, in bounded memory and with no timer. */
export class Activity {
  #minutes: Minute[] = [];

  /** Counts a request. `ruleNamed` finds the rules of its middleware. */
  record(event: RequestEvent, ruleNamed: (name: string) => ShownRule): void {
    const second = epochSecond();
    const minute = this.#minuteOf(second);
    const { shed, decision, rules } = event;
    // Shedding is not the client's fault, so it is counted apart from refusals.
    if (shed !== undefined) {
      minute.shed[second % 60]++;
      add(minute.shedBy.byPriority, shed.priority, 1);
      add(minute.shedBy.byBottleneck, shed.bottleneck, 1);
      return;
    }
    (decision.allowed ? minute.allowed : minute.refused)[second % 60]++;
    if (!decision.allowed && rules.length === 0) minute.addRefusal(undefined, event.address, event);
    for (const { name, allowed, client } of rules) {
      const { id } = ruleNamed(name);
      minute.countsOf(id)[allowed ? 'allowed' : 'refused']++;
      if (!allowed) minute.addRefusal(id, client, event);
    }
  }

  /** Requests in each second, up to the present one. */
  timeline(): Timeline {
    const now = epochSecond();
    const first = firstSecondKept(now);
    const seconds = Array.from({ length: now - first + 1 }, (_, at) => first + at);
    const column = (outcome: 'allowed' | 'refused' | 'shed'): number[] =>
      seconds.map((second) => this.#find(second)?.[outcome][second % 60] ?? 0);
    return [seconds, column('allowed'), column('refused'), column('shed')];
  }

  /** What one rule has decided. */
  countsOf(rule: string): DecisionCounts {
    const total = { allowed: 0, refused: 0 };
    for (const { rules } of this.#recent(epochSecond())) addCounts(total, { ...rules.get(rule) });
    return total;
  }

  /** The shed requests, by their priority and by what could not keep up. */
  shedBy(): Omit<ShedSummary, 'total'> {
    const total = { byPriority: {}, byBottleneck: {} };
    for (const { shedBy } of this.#recent(epochSecond())) {
      addCounts(total.byPriority, shedBy.byPriority);
      addCounts(total.byBottleneck, shedBy.byBottleneck);
    }
    return total;
  }

  /** The clients that were refused most, each under one rule. */
  mostRefused(most: number): RefusedClient[] {
    const all = new Leaders<LastRefusal>(MINUTES_KEPT * CLIENTS_KEPT_A_MINUTE);
    for (const { clients } of this.#recent(epochSecond())) {
      for (const { key, note, count } of clients.top(CLIENTS_KEPT_A_MINUTE)) all.add(key, note, count);
    }
    return all.top(most).map(({ note, count }) => ({ ...note, refused: count }));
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

  /** Minutes after `now` are left out too, because the clock can be set back. */
  #recent(now: number): Minute[] {
    return this.#minutes.filter(({ startSecond }) => startSecond >= firstSecondKept(now) && startSecond <= now);
  }
}

function addCounts(total: Record<string, number>, more: Readonly<Record<string, number>>): void {
  for (const [name, count] of Object.entries(more)) add(total, name, count);
}

function add(counts: Record<string, number>, name: string, count: number): void {
  counts[name] = (counts[name] ?? 0) + count;
}

function epochSecond(): number {
  return Math.floor(Date.now() / 1000);
}

function firstSecondKept(now: number): number {
  return now - (now % 60) - (MINUTES_KEPT - 1) * 60;
}
