/** A key's count, and what was last noted with it. */
export interface Leader<Note> {
  readonly key: string;
  count: number;
  note: Note;
}

/**
 * Finds the most frequent keys of a stream in bounded memory. On reaching twice its capacity it keeps the better
 * half, so a count is exact for a key that was never dropped, and too low otherwise.
 */
export class Leaders<Note> {
  #byKey = new Map<string, Leader<Note>>();

  constructor(private readonly capacity: number) {}

  add(key: string, note: Note, count = 1): void {
    const leader = this.#byKey.get(key);
    if (leader !== undefined) {
      leader.count += count;
      leader.note = note;
      return;
    }
    if (this.#byKey.size >= 2 * this.capacity) {
      this.#byKey = new Map(this.top(this.capacity).map((each) => [each.key, each]));
    }
    this.#byKey.set(key, { key, count, note });
  }

  /** What was last noted with `key`, if it is still held. */
  noteOf(key: string): Note | undefined {
    return this.#byKey.get(key)?.note;
  }

  /** The `most` keys with the highest counts, highest first. */
  top(most: number): Leader<Note>[] {
    return [...this.#byKey.values()].sort((one, other) => other.count - one.count).slice(0, most);
  }
}
