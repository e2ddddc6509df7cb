import { escapeName } from '../../common/text.js';
import { guard } from '../guard.js';
import type { Page } from './page.js';
import type { Tables } from './tables.js';

/** The guards of a memory store: a table for each limiter that has any. */
export class Guards {
  /** False until the first guard is made, so that a store without blocks never looks for one. */
  inUse = false;

  constructor(private readonly tables: Tables) {}

  has(name: string, key: string): boolean {
    return this.find(name, key) !== undefined;
  }

  find(name: string, key: string): [page: Page, row: number] | undefined {
    const table = this.inUse ? this.tables.get(escapeName(name)) : undefined;
    const row = table?.find(key) ?? -1;
    return table === undefined || row < 0 ? undefined : [table.page, row];
  }

  /** The key's guard, made if it has none. */
  open(name: string, key: string, now: number): [page: Page, row: number] {
    const found = this.find(name, key);
    if (found !== undefined) return found;
    this.inUse = true;
    this.tables.trim(now);
    const table = this.tables.open(escapeName(name), guard.width, now);
    const row = table.add(key);
    return [table.page, row];
  }

  blockedMs(name: string, key: string, now: number): number {
    const found = this.find(name, key);
    return found === undefined ? 0 : guard.blockedMs(...found, now);
  }

  forget(name: string, key: string): void {
    this.tables.get(escapeName(name))?.delete(key);
  }
}
