import { TopKeys } from '../common/top-keys.js';

/** A key's count, and what was last noted with it. */
export interface Leader<Note> {
  readonly key: string;
  count: number;
  note: Note;
}

/** Counts the most frequent keys of a stream. It holds up to twice its capacity, and then drops the least frequent. */
export class Leaders<Note> {
  readonly #keys: TopKeys<Leader<Note>>;

  constructor(capacity: number) {
    this.#keys = new TopKeys(2 * capacity, ({ count }) => count);
  }

  add(key: string, note: Note, count = 1): void {
    const leader = this.#keys.get(key) ?? this.#keys.add(key, { key, count: 0, note });
    leader.count += count;
    leader.note = note;
  }

  /** The `most` keys with the highest counts, highest first. */
  top(most: number): Leader<Note>[] {
    return this.#keys.top(most).map(([, leader]) => leader);
  }
}
