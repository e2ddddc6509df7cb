// Concurrency limits on every framework and protocol. ./ending.test.ts has the finer points of how a request ends.
import { once } from 'node:events';
import { constants } from 'node:http2';
import { PassThrough } from 'node:stream';
import { afterEach, beforeEach, describe, expect, test, vi } from 'vitest';
import { concurrency, memoryStore } from '../../src/index.js';
import { remoteStore } from '../../src/stores/remote/index.js';
import { mapBackend } from '../stores/map-backend.js';
import { latch, times } from './client.js';
import { FRAMEWORKS, ON_BOTH_PROTOCOLS } from './frameworks.js';

const until = (read) => expect.poll(read, { timeout: 10_000, interval: 5 });
const slots = (limit, ttl = '1h') => concurrency({ limit, ttl });
const usedIn = async (limiter, rule = 'default') =>
  (await limiter.peek(rule, '127.0.0.1')).limits.map(({ used }) => used);

beforeEach(() => void vi.spyOn(console, 'error').mockImplementation(() => {}));
afterEach(() => vi.restoreAllMocks());

function begunStream() {
  const body = new PassThrough();
  body.write('first');
  return body;
}

describe.each(ON_BOTH_PROTOCOLS)('$name', ({ rateLimit, serve, guard, transport }) => {
  const leave = (outgoing) => (transport === 'HTTP/2' ? outgoing.close(constants.NGHTTP2_CANCEL) : outgoing.destroy());

  /** Sends a request, hangs up once it has reached its handler, and waits until the server knows. */
  async function hangUp({ server, open }, reached) {
    const arriving = once(server, 'request');
    const outgoing = open('/', { agent: false });
    const [request, response] = await arriving;
    const closed = new Promise((resolve) => (request.stream ?? response).once('close', resolve));
    await reached;
    leave(outgoing);
    await closed;
  }

  test('a streamed answer holds its slot to the last byte', async () => {
    const body = begunStream();
    const { limiter, open, statuses } = await guard({ limit: ['9/1m', slots(1)] }, () => ({ body }));
    const outgoing = open();
    const [response] = await once(outgoing, 'response');
    expect(await statuses('/')).toEqual([429]);
    body.end();
    await (transport === 'HTTP/2' ? outgoing : response).toArray();
    await until(() => usedIn(limiter)).toEqual([1, 0]);
  });

  test('hanging up starts no extra work: the slot stays taken until the handler answers', async () => {
    const [reached, done] = [latch(), latch()];
    const app = await guard({ limit: slots(1) }, () => reached.open() ?? done.opened);
    await hangUp(app, reached.opened);
    expect(await app.statuses('/', '/')).toEqual([429, 429]);
    done.open({ body: 'late' });
    await until(() => usedIn(app.limiter)).toEqual([0]);
  });

  test.each([
    ['the memory store', () => memoryStore()],
    ['a shared store', () => remoteStore({ backend: mapBackend(new Map()), timeout: '30s' })],
  ])('on %s, no slot is held after a soak of every kind of ending', async (_kind, openStore) => {
    const reached = new Map();
    const handlers = {
      plain: () => ({ body: 'ok' }),
      throws: () => JSON.parse('{'),
      streams: () => ({ body: begunStream().end('last') }),
      stopped: () => ({ body: begunStream() }),
      abandoned: (id) => reached.get(id).open() ?? new Promise((resolve) => setTimeout(resolve, 20, { body: 'late' })),
    };
    const refusing =
      (kind) =>
      (_request, { header }) =>
        header('x-kind') === kind ? '0/1m' : 'unlimited';
    const store = openStore();
    const rules = [
      { name: 'slots', limit: slots(100) },
      { name: 'shadow', limit: slots(2), shadow: true },
      { name: 'other', limit: refusing('laterRule') },
    ];
    const limiter = rateLimit({ name: 'api', store, rules });
    const { open, send } = await serve([limiter, rateLimit({ limit: refusing('laterMiddleware') })], ({ header }) =>
      handlers[header('x-kind')](header('x-id')),
    );
    const statuses = { plain: 200, throws: 500, streams: 200, laterRule: 429, laterMiddleware: 429 };
    async function visit(kind, id) {
      const options = { headers: { 'x-kind': kind, 'x-id': id }, agent: false };
      if (kind in statuses) return expect((await send('/', options)).status).toBe(statuses[kind]);
      reached.set(id, latch());
      const outgoing = open('/', options);
      await (kind === 'stopped' ? once(outgoing, 'response') : reached.get(id).opened);
      leave(outgoing);
    }
    const kinds = times(6, [...Object.keys(statuses), 'stopped', 'abandoned']).flat();
    await Promise.all(kinds.map((kind, index) => visit(kind, `${index}`)));
    await until(() => Object.fromEntries(store.heldSlots())).toEqual({ 'api/slots': 0, 'api/shadow': 0 });
    await until(() => usedIn(limiter, 'slots')).toEqual([0]);
  });

  // Each waits a second for the ttl, so one of each way to watch a response is enough.
  if (transport === undefined && [FRAMEWORKS[0], FRAMEWORKS.at(-1)].some((each) => each.rateLimit === rateLimit)) {
    test('after a hang-up, a handler that never answers loses its slot after ttl', async () => {
      const [reached, done] = [latch(), latch()];
      const app = await guard({ limit: slots(1, '1s') }, () => reached.open() ?? done.opened);
      await hangUp(app, reached.opened);
      await until(() => usedIn(app.limiter)).toEqual([0]);
      done.open({ body: 'late' });
    });
  }
});

describe('the rules of a request', () => {
  const { guard } = FRAMEWORKS[0];

  test('a refusal is a 429 with a hint, and the policy names the unit and no window', async () => {
    const body = begunStream();
    const { open, send } = await guard({ limit: ['60/1m', slots(1)] }, () => ({ body }));
    await once(open(), 'response');
    const { status, headers } = await send();
    expect([status, headers['retry-after'], headers.ratelimit, headers['ratelimit-policy']]).toEqual([
      429,
      '1',
      '"default-concurrent";r=0;t=1',
      '"default-60s";q=60;w=60, "default-concurrent";q=1;qu="concurrent-requests"',
    ]);
  });

  test.each([
    [['60/1m', slots(5)], '60;w=60'],
    [slots(5), undefined],
  ])('drafts that require a window do not list it', async (limit, policy) => {
    const { headers } = await (await guard({ limit, headers: ['draft-7'] })).send();
    expect([headers.ratelimit, headers['ratelimit-policy']]).toEqual(['limit=5, remaining=4, reset=1', policy]);
  });

  test('a tier can have slots', async () => {
    const identify = () => ({ id: 'ann', tier: 'pro' });
    const app = await guard({ identify, limit: '9/1m', tiers: { pro: slots(2) } }, () => ({ body: begunStream() }));
    await Promise.all([app.open(), app.open()].map((outgoing) => once(outgoing, 'response')));
    expect(await app.statuses('/')).toEqual([429]);
    expect(app.limiter.describe().rules[0].heldSlots).toBe(2);
  });

  test('`count` and `settle` change the rates, and not the slots', async () => {
    const seen = [];
    const app = await guard({ limit: ['99/1m', slots(5)], count: 'failures' }, async ({ decision, header }) => {
      await decision.settle(7);
      seen.push((await usedIn(app.limiter))[1]);
      return { status: Number(header('x-status')), body: 'ok' };
    });
    for (const [status, used] of [
      [200, 0],
      [401, 7],
    ]) {
      await app.send('/', { headers: { 'x-status': `${status}` } });
      await until(() => usedIn(app.limiter)).toEqual([used, 0]);
    }
    expect(seen).toEqual([1, 1]);
  });
});
