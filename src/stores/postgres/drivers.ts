import { isNot } from '../../common/errors.js';

interface PgClient {
  query(text: string): Promise<{ rows: object[] } | { rows: object[] }[]>;
  release(destroy?: boolean): void;
  on(event: 'error', listener: () => void): unknown;
  off(event: 'error', listener: () => void): unknown;
}

interface PgPool {
  readonly totalCount: number;
  connect(): Promise<unknown>;
  on(event: 'error', listener: () => void): unknown;
  listenerCount(event: 'error'): number;
}

interface Reserved {
  unsafe(text: string): PromiseLike<object[]>;
  release(): void;
  /** From postgres.js 4. */
  cancel?(): Promise<void>;
}

interface PostgresJs {
  reserve(): Promise<unknown>;
}

/** A `Pool` from pg, or the `sql` function from postgres.js 3.4 or later. */
export type PostgresClient = PgPool | PostgresJs;

/** One connection, taken from the user's pool. */
export interface Connection {
  /** Sends any number of statements in one message. Gives the first column of the last row, which must be text. */
  query(statements: string): Promise<string>;
  /** Gives it back to the pool. No transaction may be open. */
  release(): void;
  /** Gives it up in any state. Resolves when it no longer takes a place in the pool. */
  discard(): Promise<void>;
}

const ignore = (): void => {};

// The column is not read by name, because postgres.js can be set to rename columns.
const answerIn = (rows: object[]): string => Object.values(rows.at(-1) ?? {})[0];

/** Checks the `client` option, and gives the function that takes a connection from it. */
export function connectorFor(client: PostgresClient): () => Promise<Connection> {
  if (typeof client === 'function' && 'reserve' in client) {
    return async () => fromPostgresJs((await (client as PostgresJs).reserve()) as Reserved);
  }
  if (typeof client === 'object' && client !== null && 'totalCount' in client) {
    // Without a listener, pg ends the process when an idle connection breaks.
    if (client.listenerCount('error') === 0) client.on('error', ignore);
    return async () => fromPg((await client.connect()) as PgClient);
  }
  throw isNot(
    'INVALID_OPTION',
    'client',
    client,
    "a Pool from pg or postgres.js's sql function",
    'Pass one of those, and not a Client or a URL.',
  );
}

function fromPg(client: PgClient): Connection {
  // The pool does not listen while a connection is taken. The error also rejects the query.
  client.on('error', ignore);
  return {
    query: async (statements) => answerIn([await client.query(statements)].flat().flatMap(({ rows }) => rows)),
    release(): void {
      client.off('error', ignore);
      client.release();
    },
    discard: async () => client.release(true),
  };
}

function fromPostgresJs(reserved: Reserved): Connection {
  /** Resolves after the latest query, to whether the connection is still open. */
  let isOpen = Promise.resolve(true);
  const query = async (statements: string): Promise<string> => {
    const rows = Promise.resolve(reserved.unsafe(statements));
    isOpen = rows.then(
      () => true,
      (error) => error?.severity === 'ERROR',
    );
    return answerIn((await rows).flat());
  };
  return {
    query,
    release: () => reserved.release(),
    async discard(): Promise<void> {
      if (reserved.cancel !== undefined) {
        // Version 4 closes a connection that ignores a cancel, and one that is released inside a transaction.
        reserved.cancel().catch(ignore);
        await isOpen;
        return reserved.release();
      }
      // Version 3 cannot close one connection. It takes a broken one back by itself, and any further use of that throws.
      if (await isOpen) await query('ROLLBACK').catch(ignore);
      if (await isOpen) reserved.release();
    },
  };
}
