import type { Clock } from '../../common/clock.js';
import type { Timers } from './timers.js';

/** The time on a shard, worked out from its answers. Until the first one, it is this machine's time. */
export class StoreClock {
  /** The shard's time, less the timers' time. */
  #offset: number;

  /** `given` is the user's clock, which replaces the shard's. */
  constructor(
    private readonly timers: Timers,
    private readonly given: Clock | undefined,
  ) {
    this.#offset = Date.now() - timers.now();
  }

  now(): number {
    return this.given === undefined ? this.at(this.timers.now()) : this.given();
  }

  /** The shard's time at a time of the timers. */
  at(timersTime: number): number {
    return Math.floor(timersTime + this.#offset);
  }

  /** The shard read `time` between two times of the timers. An estimate that agrees with that is kept. */
  note(time: number, sentAt: number, receivedAt: number): void {
    this.#offset = Math.min(Math.max(this.#offset, time - receivedAt), time + 1 - sentAt);
  }
}
