import type { LimiterDecision } from '../limiter-decision.js';

/** A call to `wait`. */
export interface Waiter {
  readonly cost: number;
  /** The latest time of admission, by `Date.now()`, or Infinity. */
  readonly deadline: number;
  resolve(decision: LimiterDecision): void;
  reject(error: unknown): void;
  /** Set by `Waiters` for as long as it waits. */
  place: Place | undefined;
}

/** Where a waiter stands: in a list by arrival, and in a binary heap by deadline. */
interface Place {
  readonly waiter: Waiter;
  ahead: Place | undefined;
  behind: Place | undefined;
  heapIndex: number;
  screened: boolean;
}

const parentOf = (index: number): number => (index - 1) >> 1;

/** Waiters by arrival and by deadline. Any may leave at any time, and no step looks at them all. */
export class Waiters {
  /** The cost of those who have been through `screenNext`. */
  screenedCost = 0;
  readonly #heap: Place[] = [];
  #first: Place | undefined;
  #last: Place | undefined;
  #unscreened: Place | undefined;

  get first(): Waiter | undefined {
    return this.#first?.waiter;
  }

  /** The one whose deadline comes first. */
  get mostUrgent(): Waiter | undefined {
    return this.#heap[0]?.waiter;
  }

  add(waiter: Waiter): void {
    const place: Place = { waiter, ahead: this.#last, behind: undefined, heapIndex: 0, screened: false };
    waiter.place = place;
    if (this.#last === undefined) this.#first = place;
    else this.#last.behind = place;
    this.#last = place;
    this.#unscreened ??= place;
    this.#fillGap(place, this.#heap.push(place) - 1);
  }

  /** False if the waiter had already left. */
  delete(waiter: Waiter): boolean {
    const { place } = waiter;
    if (place === undefined) return false;
    const { ahead, behind } = place;
    if (ahead === undefined) this.#first = behind;
    else ahead.behind = behind;
    if (behind === undefined) this.#last = ahead;
    else behind.ahead = ahead;
    if (place === this.#unscreened) this.#unscreened = behind;
    if (place.screened) this.screenedCost -= waiter.cost;
    const filler = this.#heap.pop() as Place;
    if (filler !== place) this.#fillGap(filler, place.heapIndex);
    waiter.place = undefined;
    return true;
  }

  /** The first waiter, and up to `most` in all while their costs fit into `room`. */
  front(room: number, most: number): Waiter[] {
    const group: Waiter[] = [];
    for (let place = this.#first; place !== undefined && group.length < most; place = place.behind) {
      room -= place.waiter.cost;
      if (room < 0 && group.length > 0) break;
      group.push(place.waiter);
    }
    return group;
  }

  /** Gives each waiter once, in arrival order, having added its cost to `screenedCost`. */
  screenNext(): Waiter | undefined {
    const place = this.#unscreened;
    if (place === undefined) return undefined;
    this.#unscreened = place.behind;
    place.screened = true;
    this.screenedCost += place.waiter.cost;
    return place.waiter;
  }

  /** Puts `place` into the heap. The gap at `gap` first moves up, or else down, to where that deadline belongs. */
  #fillGap(place: Place, gap: number): void {
    const { deadline } = place.waiter;
    while (gap > 0 && this.#deadlineAt(parentOf(gap)) > deadline) gap = this.#moveInto(gap, parentOf(gap));
    while (this.#deadlineAt(this.#earlierChildOf(gap)) < deadline) gap = this.#moveInto(gap, this.#earlierChildOf(gap));
    this.#put(place, gap);
  }

  #deadlineAt(index: number): number {
    return index < this.#heap.length ? this.#heap[index].waiter.deadline : Infinity;
  }

  #earlierChildOf(index: number): number {
    return index * 2 + (this.#deadlineAt(index * 2 + 2) < this.#deadlineAt(index * 2 + 1) ? 2 : 1);
  }

  /** Moves the place at `index` into the gap, and gives the new gap. */
  #moveInto(gap: number, index: number): number {
    this.#put(this.#heap[index], gap);
    return index;
  }

  #put(place: Place, index: number): void {
    this.#heap[index] = place;
    place.heapIndex = index;
  }
}
