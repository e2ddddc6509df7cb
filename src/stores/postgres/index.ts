import { invalid } from '../../common/errors.js';
import { nodeTimers } from '../node-timers.js';
import type { StoreLogger } from '../remote/health.js';
import { type SharedStoreOptions, toRemoteSettings } from '../remote/options.js';
import { RemoteStore } from '../remote/store.js';
import { toTableName } from '../rows/table-name.js';
import type { Store } from '../store.js';
import { PostgresBackend } from './backend.js';
import { Connections } from './connections.js';
import { connectorFor, type PostgresClient } from './drivers.js';
import { PostgresTable } from './table.js';

export type { PostgresClient, StoreLogger };

/** Options of {@link postgresStore}. */
export interface PostgresStoreOptions extends SharedStoreOptions {
  /** Your pg `Pool`, or your postgres.js `sql`. The store uses at most two of its connections at a time. */
  client: PostgresClient;
  /** The table of counts, as `'name'` or `'schema.name'`. `'headgate'` by default. */
  table?: string;
  /** Whether the store makes its table when it is missing. True by default. */
  createTable?: boolean;
}

/**
 * Keeps counts in a Postgres table, so that all processes share each limit. It works through PgBouncer.
 * Calls made in one turn of the event loop share a transaction, and none waits on a Postgres that is down.
 *
 * @example
 * const store = postgresStore({ client: new pg.Pool({ connectionString: process.env.DATABASE_URL }) });
 */
export function postgresStore(options: PostgresStoreOptions): Store {
  const settings = toRemoteSettings('postgresStore', options, ['client', 'table', 'createTable'], nodeTimers);
  const { client, createTable = true } = options;
  if (typeof createTable !== 'boolean')
    throw invalid('INVALID_OPTION', 'createTable', createTable, 'Pass true or false.');
  const table = new PostgresTable(toTableName(options.table, { inSchema: true }), settings.timeoutMs);
  const connections = new Connections(connectorFor(client));
  return new RemoteStore(new PostgresBackend(connections, table, createTable, settings), settings);
}
