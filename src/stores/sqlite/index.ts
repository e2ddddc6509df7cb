import { isNot } from '../../common/errors.js';
import { nodeTimers } from '../node-timers.js';
import type { StoreLogger } from '../remote/health.js';
import { type SharedStoreOptions, toRemoteSettings } from '../remote/options.js';
import { RemoteStore } from '../remote/store.js';
import { toTableName } from '../rows/table-name.js';
import type { Store } from '../store.js';
import { SqliteBackend } from './backend.js';
import type { SqliteDatabase } from './connection.js';

export type { SqliteDatabase, StoreLogger };

/** Options of {@link sqliteStore}. */
export interface SqliteStoreOptions extends SharedStoreOptions {
  /** Your open database, from better-sqlite3, `node:sqlite` or `bun:sqlite`. The store switches it to WAL mode. */
  database: SqliteDatabase;
  /** The table of counts, which the store makes. `'headgate'` by default. */
  table?: string;
}

/**
 * Keeps counts in an SQLite file, so that the processes of one machine share each limit, and counts outlive a restart.
 * Calls made in one turn of the event loop share a transaction.
 *
 * @example
 * const store = sqliteStore({ database: new Database('limits.db') });
 */
export function sqliteStore(options: SqliteStoreOptions): Store {
  const settings = toRemoteSettings('sqliteStore', options, ['database', 'table'], nodeTimers);
  const { database, table } = options;
  // The sqlite3 package has both methods too, but answers through callbacks. Only it has `each`.
  if (typeof database?.prepare !== 'function' || typeof database.exec !== 'function' || 'each' in database) {
    const remedy = 'Pass an open database from better-sqlite3, node:sqlite or bun:sqlite.';
    throw isNot('INVALID_OPTION', 'database', database, 'a supported database', remedy);
  }
  return new RemoteStore(new SqliteBackend(database, toTableName(table), settings), settings);
}
