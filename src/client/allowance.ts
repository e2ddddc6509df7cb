import { type Advice, type Quota, tighter } from './headers.js';

/** A response, as far as pacing goes. Times are those of `performance.now()`. */
export interface Answer extends Advice {
  readonly sentAt: number;
  /** Whether the server turned the call away for now. */
  readonly refused: boolean;
}

const SECOND_MS = 1000;

/** What the client believes an origin will admit, from the answers so far. Time is always an argument. */
export class Allowance {
  /** How many calls may be in flight. */
  remaining = 0;
  /** When there will be more. From then on the client has to ask how many. */
  resetAt = -Infinity;
  #learntAt = -Infinity;
  #everRefused = false;
  /** The window's length, where a rounded reset gave it away. */
  #windowMs = 0;

  /** Takes in an answer, which came while `inFlight` calls were out, its own among them. */
  learn(answer: Answer, now: number, inFlight: number): void {
    this.#everRefused ||= answer.refused;
    const quota = this.#quotaOf(answer, now);
    if (quota === undefined) {
      // No limit was mentioned. An origin that has shown one before is approached a call at a time.
      if (this.#learntAt === -Infinity) this.remaining = Infinity;
      else if (this.remaining > 0 || now >= this.resetAt) this.remaining = Math.max(this.remaining, inFlight + 1);
      return;
    }
    // Calls that were in flight together are answered in any order. The one that saw the least left was the last.
    const overlaps = answer.sentAt < this.#learntAt && (now < this.resetAt || this.resetAt === this.#learntAt);
    const known = { remaining: this.remaining, resetAfterMs: this.resetAt - now };
    if (overlaps && tighter(quota, known) === known) return;
    this.remaining = quota.remaining;
    this.resetAt = now + quota.resetAfterMs;
    this.#learntAt = now;
  }

  #quotaOf({ quota, retryAfterMs, refused, sentAt }: Answer, now: number): Quota | undefined {
    if (refused)
      return { remaining: 0, resetAfterMs: retryAfterMs ?? (quota?.remaining === 0 ? quota.resetAfterMs : 0) };
    return quota?.rounded && !this.#everRefused ? this.#unround(quota, now - sentAt) : quota;
  }

  /**
   * A timestamp is up to a second late, which would halve the rate under a limit per second. A window's first
   * call shows its length, and no reset is further off than that. It is a guess, given up at the first refusal.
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
