import { type Advice, type Quota, tighter } from './headers.js';
import { SECOND_MS } from './reset-time.js';

/** What one response tells the pacer. Times are those of `performance.now()`. */
export interface Feedback extends Advice {
  readonly sentAt: number;
}

/** What the client expects an origin to admit, from its responses so far. Time is always an argument. */
export class QuotaEstimate {
  /** How many calls may be in flight. */
  remaining = 0;
  /** When there will be more. From then on the client has to ask how many. */
  resetAt = -Infinity;
  /** The most calls that the origin has offered at once. Undefined until it names a limit or refuses a call. */
  capacity: number | undefined;
  #learntAt = -Infinity;
  #everRefused = false;
  /** The window's length, if it could be worked out from a rounded reset. */
  #windowMs = 0;

  /** Takes in a response that came while `inFlight` calls were out, its own included. */
  learn(feedback: Feedback, now: number, inFlight: number): void {
    this.#everRefused ||= feedback.refused;
    const quota = this.#quotaOf(feedback, now);
    const sentEarlier = feedback.sentAt < this.#learntAt;
    if (quota === undefined) {
      // A call that passed during a wait shows that the wait is over.
      if (this.remaining === 0 && !sentEarlier) this.resetAt = Math.min(this.resetAt, now);
      // This response names no limit. If an earlier one did, each call that passes allows only one more in flight.
      if (this.capacity === undefined) this.remaining = Infinity;
      else if (this.remaining > 0 || now >= this.resetAt) this.remaining = Math.max(this.remaining, inFlight + 1);
      return;
    }
    this.capacity = Math.max(this.capacity ?? 0, quota.remaining + 1);
    // Calls that were in flight together are answered in any order. The one that saw the least left was the last.
    const overlaps = sentEarlier && (now < this.resetAt || this.resetAt === this.#learntAt);
    const known = { remaining: this.remaining, resetAfterMs: this.resetAt - now };
    if (overlaps && tighter(quota, known) === known) return;
    this.remaining = quota.remaining;
    this.resetAt = now + quota.resetAfterMs;
    this.#learntAt = now;
  }

  #quotaOf({ quota, retryAfterMs, refused, sentAt }: Feedback, now: number): Quota | undefined {
    if (refused)
      return { remaining: 0, resetAfterMs: retryAfterMs ?? (quota?.remaining === 0 ? quota.resetAfterMs : 0) };
    return quota?.rounded && !this.#everRefused ? this.#unround(quota, now - sentAt) : quota;
  }

  /**
   * A rounded timestamp is up to a second late, which would halve the rate under a limit per second. The first call of
   * a window shows the window's length, and no reset can be further away than that. This is a guess, so it is no
   * longer used once a call has been refused.
   */
  #unround(quota: Quota, flightMs: number): Quota {
    const { remaining, resetAfterMs, first } = quota;
    if (first) this.#windowMs = Math.floor((resetAfterMs + flightMs) / SECOND_MS) * SECOND_MS;
    const lateMs = resetAfterMs - this.#windowMs;
    return this.#windowMs > 0 && lateMs > 0 && lateMs <= SECOND_MS
      ? { remaining, resetAfterMs: this.#windowMs }
      : quota;
  }
}
