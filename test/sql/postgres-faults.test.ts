import { describe, expect, onTestFinished, test } from 'vitest';
import { eventually } from '../support/process.js';
import { startProxy } from '../support/proxy.js';
import { connect, POSTGRES_CLIENTS } from './clients.js';
import { expectToRideOut, onPostgres, PATIENT, together, usedInStore, usePostgres } from './subject.js';

const server = usePostgres();
let roles = 0;

/** A role without a superuser's exemptions. */
async function newRole() {
  const role = `app${++roles}`;
  await server.query(`CREATE ROLE ${role} LOGIN; GRANT CREATE ON SCHEMA public TO ${role}`);
  const disconnect = `SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = '${role}'`;
  return {
    url: server.urlFor(role),
    async alter(change) {
      await server.query(`ALTER ROLE ${role} ${change}`);
      await server.query(disconnect);
    },
  };
}

describe.each(Object.keys(POSTGRES_CLIENTS))('with %s, no call hangs and the ledger balances when', (driver) => {
  test('Postgres crashes and recovers', () =>
    expectToRideOut(onPostgres(server.url, { driver }), {
      begin: server.kill,
      end: server.restart,
      cause: /^headgate: Postgres is unavailable: \w/,
    }));

  test('Postgres is frozen', () =>
    expectToRideOut(onPostgres(server.url, { driver }), {
      begin: server.freeze,
      end: server.thaw,
      cause: /no answer in 300 ms/,
    }));

  test('the application holds the whole pool', async () => {
    const subject = onPostgres(server.url, { driver, poolSize: 3 });
    let held = [];
    await expectToRideOut(subject, {
      begin: async () => (held = await together(3, subject.pool.take)),
      end: () => held.map((connection) => connection.release()),
      cause: /the pool gave no connection in time/,
      meanwhile: () => driver === 'pg' && expect(subject.pool.client.waitingCount).toBeLessThanOrEqual(2),
    });
  });

  test('Postgres is read-only', async () => {
    const role = await newRole();
    await expectToRideOut(onPostgres(role.url, { driver }), {
      begin: () => role.alter('SET default_transaction_read_only = on'),
      end: () => role.alter('RESET ALL'),
      cause: /read-only transaction\. Connect to the primary/,
    });
  });
});

describe('no call hangs and the ledger balances when', () => {
  test('Postgres is out of connections', async () => {
    const role = await newRole();
    await expectToRideOut(onPostgres(role.url), {
      begin: () => role.alter('CONNECTION LIMIT 0'),
      end: () => role.alter('CONNECTION LIMIT -1'),
      cause: /too many connections.* Make the pools smaller/,
    });
  });

  test('a migration locks the table, and abandoned statements do not pile up on the server', async () => {
    const subject = onPostgres(server.url);
    const connection = await connect('pg', server.url).take();
    const waiting = async () =>
      (await server.query('SELECT pid FROM pg_locks WHERE NOT granted')).map(({ pid }) => pid);
    await expectToRideOut(subject, {
      begin: () => connection.query(`BEGIN; LOCK TABLE ${subject.table}`),
      end: () => connection.query('COMMIT').finally(() => connection.release(true)),
      cause: /no answer/,
      async meanwhile() {
        const earlier = await eventually(() => waiting().then((pids) => pids.length > 0 && pids));
        await eventually(async () => !(await waiting()).some((pid) => earlier.includes(pid)));
      },
    });
  });
});

describe('a commit whose reply is lost', () => {
  test('counts once when the connection breaks, and the caller gets the first answer', async () => {
    const proxy = await startProxy(server.port);
    onTestFinished(proxy.stop);
    const { pool, table, ...subject } = onPostgres(server.url.replace(String(server.port), proxy.port), PATIENT);
    const limiter = subject.limiter('10/1h');
    await limiter.peek('ann');
    const client = await pool.take();
    const query = client.query.bind(client);
    client.query = (text) => {
      if (text.endsWith('COMMIT')) proxy.loseReplies();
      return query(text);
    };
    client.release();

    const deciding = limiter.consume('ann');
    await eventually(async () => (await server.query(`SELECT 1 FROM ${table} WHERE key LIKE '%:ann'`)).length > 0);
    proxy.cut();
    expect(await deciding).toMatchObject({ allowed: true, remaining: 9, degraded: false });
    expect(await usedInStore(limiter, 'ann')).toBe(1);
  });

  test('is given back, even if it is still running when the store cancels it', async () => {
    const { pool, table, ...subject } = onPostgres(server.url, { timeout: '1s' });
    const limiter = subject.limiter('10/1h', { onStoreError: 'deny' });
    await usedInStore(limiter, 'ann');
    // The commit waits for this lock in a deferred trigger, after the store has destroyed its connection.
    const holder = await connect('pg', server.url).take();
    await holder.query(`SELECT pg_advisory_lock(1);
      CREATE FUNCTION hold() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_advisory_xact_lock(1); RETURN NULL; END';
      CREATE CONSTRAINT TRIGGER hold AFTER UPDATE ON ${table} INITIALLY DEFERRED
      FOR EACH ROW WHEN (NEW.key LIKE '%:ann') EXECUTE FUNCTION hold()`);
    let destroyed = 0;
    pool.client.on('remove', () => destroyed++);

    expect(await limiter.consume('ann')).toMatchObject({ allowed: false, reason: 'store-error' });
    const cancelWaits = "SELECT 1 FROM pg_locks WHERE NOT granted AND locktype = 'transactionid'";
    await eventually(async () => (await server.query(cancelWaits)).length > 0);
    expect(destroyed).toBeGreaterThan(0);
    await holder.query('SELECT pg_advisory_unlock(1)');
    holder.release(true);
    expect(await usedInStore(limiter, 'ann')).toBe(0);
  });
});
