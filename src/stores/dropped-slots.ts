import type { MaybePromise } from '../common/maybe-promise.js';
import type { HeldSlots } from './call.js';

/** Slots are watched at the latest when this many later calls have taken some. */
const MAX_RECENT = 128;

/** What a decision holds. Nothing else refers to it for long, so it is collected along with the decision. */
class Handle implements HeldSlots {
  constructor(public slots: HeldSlots | undefined) {}

  release(): MaybePromise<boolean> {
    const { slots } = this;
    this.slots = undefined;
    return slots === undefined ? false : slots.release();
  }
}

/**
 * Releases the slots of a decision that is garbage-collected while it holds them. That happens when a program forgets
 * `release`, or drops a response whose body nobody has read. Otherwise they would stay taken for the life of the process.
 *
 * Watching an object costs several decisions, so it starts only for slots that are still held after a while.
 */
export class DroppedSlots {
  #recent: Handle[] = [];
  // Workers with an old compatibility date have no such registry.
  readonly #registry =
    typeof FinalizationRegistry === 'function'
      ? new FinalizationRegistry<HeldSlots>((slots) => void slots.release())
      : undefined;

  /** Gives what the decision should hold in place of `slots`. */
  guard(slots: HeldSlots): HeldSlots {
    const handle = new Handle(slots);
    if (this.#recent.push(handle) === MAX_RECENT) this.watchRecent();
    return handle;
  }

  /** Starts to watch all slots that are still held. */
  watchRecent(): void {
    if (this.#recent.length === 0) return;
    for (const handle of this.#recent) if (handle.slots !== undefined) this.#registry?.register(handle, handle.slots);
    this.#recent = [];
  }
}
