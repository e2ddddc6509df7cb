import { timerDelay } from '../common/clock.js';
import type { MaybePromise } from '../common/maybe-promise.js';
import { amend } from './amend.js';
import type { GatePlan } from './gate.js';
import { Outcome } from './outcome.js';

/** A call to `wait`. */
export interface Waiter {
  readonly cost: number;
  /** The latest time of admission, by `Date.now()`, or Infinity. */
  readonly deadline: number;
  /** Set once it has been answered or aborted. */
  done: boolean;
  resolve(outcome: Outcome): void;
  reject(error: unknown): void;
}

/** Why a line is asleep: the refusal that its first waiter got, and when that one can pass. */
interface Hold {
  readonly refusal: Outcome;
  readonly cost: number;
  readonly until: number;
}

/** The most waiters put to the store at once. */
const MOST_AT_ONCE = 256;

/** The waiters on one key, in arrival order. Only the front asks the store, and one timer wakes it when it can pass. */
export class Line {
  #waiters: Waiter[] = [];
  /** The waiters before this index are done, and those before `#screened` have been checked against a hold. */
  #front = 0;
  #screened = 0;
  #length = 0;
  /** The cost of the screened waiters who still wait, and a time before which none of them has a deadline. */
  #screenedCost = 0;
  #firstDeadline = Infinity;
  readonly #counted = new WeakSet<Waiter>();
  #hold: Hold | undefined;
  #timer: ReturnType<typeof setTimeout> | undefined;
  #asking = false;

  constructor(
    private readonly plan: GatePlan,
    private readonly key: string,
    private readonly consume: (cost: number) => MaybePromise<Outcome>,
    private readonly onEmpty: () => void,
  ) {}

  join(waiter: Waiter): void {
    this.#waiters.push(waiter);
    this.#length++;
    if (this.#hold === undefined) this.wake();
    else this.#screen(this.#hold);
  }

  /** Rejects a waiter, who is then not charged. */
  abort(waiter: Waiter, reason: unknown): void {
    const wasFirst = this.#first() === waiter;
    if (this.#finish(waiter)) waiter.reject(reason);
    // Later, so that one signal's other waiters have left too. The next may cost less, and pass now.
    if (wasFirst) queueMicrotask(() => this.wake());
  }

  /** Asks the store now, as after a refund or a reset. */
  wake(): void {
    if (this.#asking) return;
    clearTimeout(this.#timer);
    this.#hold = undefined;
    this.#asking = true;
    void this.#serve();
  }

  /** The refusal for a call of `cost` that would join the back of the line. */
  refusal(cost: number): Outcome {
    const hold = this.#hold;
    const { size, windowMs } = this.plan.limits[0];
    const waitMs = hold === undefined ? windowMs : this.#admissionTime(hold, this.#screenedCost + cost) - Date.now();
    return this.#refusalFor(cost, waitMs, hold?.refusal.limit ?? size);
  }

  async #serve(): Promise<void> {
    let room = 0;
    for (let first = this.#first(); first !== undefined && this.#hold === undefined; first = this.#first()) {
      room = await this.#ask(this.#group(first, room));
    }
    this.#asking = false;
    if (this.#hold === undefined || this.#length === 0) {
      this.onEmpty();
      return;
    }
    // Timers run a little late, and a full bucket loses that time for good. So a longer sleep ends 1 ms early.
    const sleepMs = this.#hold.until - Date.now();
    this.#timer = setTimeout(() => this.wake(), timerDelay(Math.max(1, sleepMs - 1)));
  }

  /** The front waiters who should fit into `room`. All cost the same, so any admission among them suits the first. */
  #group(first: Waiter, room: number): Waiter[] {
    const most = Math.min(MOST_AT_ONCE, Math.max(1, Math.floor(room / Math.max(1, first.cost))));
    const group: Waiter[] = [];
    for (let index = this.#front; index < this.#waiters.length && group.length < most; index++) {
      const waiter = this.#waiters[index];
      if (waiter.done) continue;
      if (waiter.cost !== first.cost) break;
      group.push(waiter);
    }
    return group;
  }

  /** Puts a group to the store, and returns the room that is left. */
  async #ask(group: Waiter[]): Promise<number> {
    const [{ cost }] = group;
    let outcomes: Outcome[];
    try {
      outcomes = await Promise.all(group.map(() => this.consume(cost)));
    } catch (error) {
      for (const waiter of group) if (this.#finish(waiter)) waiter.reject(error);
      return 0;
    }
    const waiting = group.filter(({ done }) => !done);
    for (const outcome of outcomes.filter(({ allowed, retryAfterMs }) => allowed || retryAfterMs === Infinity)) {
      const waiter = waiting.shift();
      if (waiter === undefined) void amend(outcome, 0);
      else this.#answer(waiter, outcome);
    }
    const last = outcomes[outcomes.length - 1];
    if (!last.allowed && waiting.length > 0 && last.retryAfterMs < Infinity) {
      const hold = { refusal: last, cost, until: Date.now() + last.retryAfterMs };
      this.#screen(hold);
      if (!waiting[0].done) this.#hold = hold;
    }
    return last.remaining;
  }

  /** Refuses those who cannot be admitted by their deadline. Each is looked at once, and again when a deadline nears. */
  #screen(hold: Hold): void {
    if (hold.until > this.#firstDeadline) {
      this.#screened = this.#front;
      this.#screenedCost = 0;
      this.#firstDeadline = Infinity;
    }
    for (; this.#screened < this.#waiters.length; this.#screened++) {
      const waiter = this.#waiters[this.#screened];
      this.#counted.delete(waiter);
      if (waiter.done) continue;
      // Without a waiter ahead, the hold says nothing of a cheaper call: it asks the store for itself.
      const held = this.#screenedCost > 0 || waiter.cost >= hold.cost;
      const time = this.#admissionTime(hold, this.#screenedCost + waiter.cost);
      if (held && time > waiter.deadline) {
        const own = this.#screenedCost === 0 && waiter.cost === hold.cost;
        this.#answer(waiter, own ? hold.refusal : this.#refusalFor(waiter.cost, time - Date.now(), hold.refusal.limit));
      } else {
        this.#counted.add(waiter);
        this.#screenedCost += waiter.cost;
        this.#firstDeadline = Math.min(this.#firstDeadline, waiter.deadline);
      }
    }
  }

  /** The earliest time by which `units` can have been admitted. Other processes can only make it later. */
  #admissionTime({ refusal, cost, until }: Hold, units: number): number {
    const index =
      refusal.reason === 'limit' ? refusal.limits.findIndex((each) => each.retryAfterMs === refusal.retryAfterMs) : -1;
    return until + (index < 0 ? 0 : Math.max(0, this.plan.limits[index].leastSpanMs(units, cost)));
  }

  #refusalFor(cost: number, estimateMs: number, size: number): Outcome {
    const waitMs = Math.max(1, Math.ceil(estimateMs));
    return new Outcome(this.plan, this.key, cost, false, Date.now(), { size, room: 0, resetAfterMs: waitMs, waitMs });
  }

  #answer(waiter: Waiter, outcome: Outcome): void {
    if (this.#finish(waiter)) waiter.resolve(outcome);
  }

  #finish(waiter: Waiter): boolean {
    if (waiter.done) return false;
    waiter.done = true;
    this.#length--;
    if (this.#counted.delete(waiter)) this.#screenedCost -= waiter.cost;
    return true;
  }

  /** The first who still waits. Those who are done are dropped once they are the majority, wherever they stand. */
  #first(): Waiter | undefined {
    if (this.#waiters.length > this.#length * 2) {
      this.#waiters = this.#waiters.filter(({ done }) => !done);
      this.#front = 0;
      this.#screened = this.#waiters.filter((waiter) => this.#counted.has(waiter)).length;
    }
    while (this.#waiters[this.#front]?.done) this.#front++;
    return this.#waiters[this.#front];
  }
}
