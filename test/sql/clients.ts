import pg from 'pg';
import postgres from 'postgres';
import postgres3 from 'postgres3';

const fromPostgresJs = (create) => (url, max) => {
  const client = create(url, { max, onnotice: () => {} });
  return { client, take: () => client.reserve(), end: () => client.end({ timeout: 0 }) };
};

/** For each driver, a pool with its default options. `take` reserves a connection, as the application would. */
export const POSTGRES_CLIENTS = {
  pg(url, max) {
    const client = new pg.Pool({ connectionString: url, max });
    return { client, take: () => client.connect(), end: () => client.end() };
  },
  'postgres.js': fromPostgresJs(postgres),
  'postgres.js 3': fromPostgresJs(postgres3),
};

/** A pool of `max` connections. */
export const connect = (driver, url, max = 10) => POSTGRES_CLIENTS[driver](url, max);
