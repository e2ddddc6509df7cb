/** What the list needs of a page. */
export interface Listed {
  /** Its place in the list, which the list sets. */
  position: number;
  readonly size: number;
}

/**
 * All pages of a store, and what they hold between them. It numbers their rows from 0, page after page, so that
 * eviction can draw a fair sample without visiting every table.
 */
export class PageList<Page extends Listed> {
  readonly pages: Page[] = [];
  keys = 0;
  /** An estimate that errs high. */
  bytes = 0;
  /** The row that `locate` found, within the page that it returned. */
  locatedRow = 0;
  /** A Fenwick tree of the pages' sizes: entry `i` is the sum for the `i & -i` pages before position `i`. */
  private sums = [0, 0];

  /** Adds an empty page. */
  add(page: Page): void {
    page.position = this.pages.push(page) - 1;
    const capacity = this.sums.length - 1;
    if (page.position === capacity) this.sums = this.sums.concat(Array(capacity - 1).fill(0), this.keys);
  }

  /** Removes an empty page. The last page takes its position. */
  remove({ position }: Page): void {
    const last = this.pages.pop() as Page;
    if (last.position === position) return;
    this.count(last.position, -last.size);
    this.count(position, last.size);
    last.position = position;
    this.pages[position] = last;
  }

  /** Notes that the page at `position` has gained or lost rows. */
  count(position: number, change: number): void {
    const { sums } = this;
    this.keys += change;
    for (let index = position + 1; index < sums.length; index += index & -index) sums[index] += change;
  }

  /** The page that has the row with this number, which is below `keys`. */
  locate(rowNumber: number): Page {
    const { sums } = this;
    let position = 0;
    let row = rowNumber;
    for (let step = (sums.length - 1) >> 1; step > 0; step >>= 1) {
      if (sums[position + step] > row) continue;
      position += step;
      row -= sums[position];
    }
    this.locatedRow = row;
    return this.pages[position];
  }
}
