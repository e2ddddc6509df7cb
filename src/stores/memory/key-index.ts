/** Finds the rows of one page by key. It reads the page's array of keys. */
export interface KeyIndex {
  /** Hears that `row` has been added as the last row. */
  add(row: number, hash: number): void;
  /** Hears that `row` is about to be removed, and that the row `last` will take its place. */
  remove(row: number, last: number): void;
}

/** The index of a small table. A `Map` is fastest there, because V8 remembers the hash of a string. */
export class MapIndex implements KeyIndex {
  readonly rows = new Map<string, number>();

  constructor(private readonly keys: readonly string[]) {}

  add(row: number): void {
    this.rows.set(this.keys[row], row);
  }

  remove(row: number, last: number): void {
    this.rows.delete(this.keys[row]);
    if (row < last) this.rows.set(this.keys[last], row);
  }
}

/** A 32-bit hash. The seed is random and secret, so that clients cannot choose keys that collide. */
export function hashOf(key: string, seed: number): number {
  let hash = seed;
  for (let index = 0; index < key.length; index++) {
    hash = Math.imul(hash ^ key.charCodeAt(index), 0x9e3779b1);
    hash ^= hash >>> 15;
  }
  return Math.imul(hash, 0x85ebca6b) ^ (hash >>> 13);
}

// A slot is two integers: a key's hash, and its row plus one. An empty slot has 0 in place of the row.
const SLOT = 2;
const ROW = 1;
const MIN_ROWS = 16;

/**
 * The index of one page of a large table: open addressing with linear probing, at most half full. A look-up reads one
 * place in memory, where a `Map` follows a chain of entries and reads the key of each.
 */
export class HashIndex implements KeyIndex {
  /** Each row's hash. Its length is a power of two. */
  private hashes = new Int32Array(MIN_ROWS);
  private slots = new Int32Array(MIN_ROWS * 2 * SLOT);
  /** Keeps an offset inside `slots`, and at the start of a slot. */
  private mask = this.slots.length - SLOT;

  constructor(private readonly keys: readonly string[]) {}

  /** The key's row, or -1. */
  find(key: string, hash: number): number {
    const { slots, mask } = this;
    for (let at = hash & mask; ; at = (at + SLOT) & mask) {
      const row = slots[at + ROW] - 1;
      if (row < 0 || (slots[at] === hash && this.keys[row] === key)) return row;
    }
  }

  add(row: number, hash: number): void {
    if (row === this.hashes.length) this.rebuild(row, row * 2);
    this.insert(row, hash);
  }

  remove(row: number, last: number): void {
    this.vacate(this.slotOf(row));
    if (row < last) {
      this.slots[this.slotOf(last) + ROW] = row + 1;
      this.hashes[row] = this.hashes[last];
    }
    const capacity = this.hashes.length;
    if (capacity > MIN_ROWS && last * 3 < capacity) this.rebuild(last, capacity / 2);
  }

  private insert(row: number, hash: number): void {
    const { slots, mask } = this;
    let at = hash & mask;
    while (slots[at + ROW] !== 0) at = (at + SLOT) & mask;
    slots[at] = hash;
    slots[at + ROW] = row + 1;
    this.hashes[row] = hash;
  }

  private slotOf(row: number): number {
    const { slots, mask } = this;
    let at = this.hashes[row] & mask;
    while (slots[at + ROW] !== row + 1) at = (at + SLOT) & mask;
    return at;
  }

  /** Empties a slot. Later entries move back into the gap, so that no search stops before it reaches them. */
  private vacate(slot: number): void {
    const { slots, mask } = this;
    let gap = slot;
    for (let at = (gap + SLOT) & mask; slots[at + ROW] !== 0; at = (at + SLOT) & mask) {
      const distanceFromHome = (at - (slots[at] & mask)) & mask;
      if (distanceFromHome < ((at - gap) & mask)) continue;
      slots[gap] = slots[at];
      slots[gap + ROW] = slots[at + ROW];
      gap = at;
    }
    slots[gap + ROW] = 0;
  }

  private rebuild(rows: number, capacity: number): void {
    const { hashes } = this;
    this.hashes = new Int32Array(capacity);
    this.slots = new Int32Array(capacity * 2 * SLOT);
    this.mask = this.slots.length - SLOT;
    for (let row = 0; row < rows; row++) this.insert(row, hashes[row]);
  }
}
