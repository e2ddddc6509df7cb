// How a request ends, and what a hang-up at each stage can and cannot do, on every framework and protocol.
import { once } from 'node:events';
import { constants } from 'node:http2';
import { connect } from 'node:net';
import { PassThrough, pipeline } from 'node:stream';
import { RESPONSE_ALREADY_SENT } from '@hono/node-server/utils/response';
import { Hono } from 'hono';
import { afterEach, describe, expect, test, vi } from 'vitest';
import * as forFetch from '../../src/adapters/fetch.js';
import * as forHono from '../../src/adapters/hono.js';
import * as forNode from '../../src/adapters/node.js';
import { listen, times } from './client.js';
import { ON_BOTH_PROTOCOLS, webListener } from './frameworks.js';

const LOCAL = '127.0.0.1';
const NEVER_MS = 600_000;
const until = (read) => expect.poll(read, { timeout: 10_000, interval: 5 });

afterEach(() => vi.restoreAllMocks());

/** The outcomes of the requests that `limiter` admits, as they end. */
function outcomesOf(limiter, handlerTimeoutMs = NEVER_MS) {
  const outcomes = [];
  limiter.on('decision', ({ decision }) => decision.watch({ onEnd: (each) => outcomes.push(each), handlerTimeoutMs }));
  return outcomes;
}

const WAYS_TO_LEAVE = {
  'HTTP/1.1': [
    ['closes', (outgoing) => outgoing.destroy()],
    ['resets', (outgoing) => outgoing.socket.resetAndDestroy()],
  ],
  'HTTP/2': [
    ['cancels', (stream) => stream.close(constants.NGHTTP2_CANCEL)],
    ['closes with no error', (stream) => stream.close()],
    ['disconnects', (stream) => stream.session.destroy()],
  ],
};

describe.each(ON_BOTH_PROTOCOLS)('$name', ({ name, rateLimit, serve, guard, transport = 'HTTP/1.1' }) => {
  test('a request finishes once, whatever its status, method or body', async () => {
    vi.spyOn(console, 'error').mockImplementation(() => {});
    const answers = [{ body: 'ok' }, { status: 401, body: 'no' }, { status: 204 }, undefined, { body: 'head' }];
    const { limiter, statuses } = await guard({ limit: '9/1m' }, () => answers.shift() ?? JSON.parse('{'));
    const outcomes = outcomesOf(limiter);
    expect(await statuses(...times(4, '/'), { method: 'HEAD' })).toEqual([200, 401, 204, 500, 200]);
    await until(() => outcomes).toEqual(times(5, 'finished'));
  });

  test('a streamed response ends with its last byte, and is refunded then', async () => {
    const body = new PassThrough();
    body.write('first');
    const { limiter, open } = await guard({ limit: '9/1m', count: 'failures' }, () => ({ body }));
    const outcomes = outcomesOf(limiter);
    const outgoing = open();
    const [response] = await once(outgoing, 'response');
    expect([outcomes, (await limiter.peek('default', LOCAL)).remaining]).toEqual([[], 8]);
    body.end(' and last');
    const chunks = await (transport === 'HTTP/2' ? outgoing : response).toArray();
    expect(chunks.join('')).toBe('first and last');
    await until(() => outcomes).toEqual(['finished']);
    expect((await limiter.peek('default', LOCAL)).remaining).toBe(9);
  });

  describe.each(WAYS_TO_LEAVE[transport])('a client that %s', (_way, leave) => {
    /** Sends a request on a connection of its own, hangs up once `reached` resolves, and waits until the server knows. */
    async function hangUp({ server, open }, reached, options = {}) {
      const arriving = once(server, 'request');
      const outgoing = open('/', { agent: false, ...options });
      const [request, response] = await arriving;
      const closed = new Promise((resolve) => (request.stream ?? response).once('close', resolve));
      await reached(outgoing);
      leave(outgoing);
      await closed;
    }

    /** A point where requests wait until the test lets them go. */
    function checkpoint() {
      const waiting = [];
      return {
        wait: () => new Promise((resolve) => waiting.push(resolve)),
        reached: () => until(() => waiting.length).toBe(1),
        async release() {
          waiting.pop()();
          // Memory decides without waiting, so the request has gone as far as it will by the next turn.
          await new Promise(setImmediate);
        },
      };
    }

    test.each([
      ['has spent its limit', { limit: '0/1h' }],
      ['is refused', { limit: '9/1h', refuse: { addresses: ['loopback'] }, trustProxy: false }],
    ])('during earlier middleware does not reach the handler if it %s', async (_state, options) => {
      const [point, handle] = [checkpoint(), vi.fn()];
      const earlier = rateLimit({ limit: '9/1h', address: () => point.wait().then(() => '203.0.113.7') });
      const limit = (_request, { address }) => (address === LOCAL ? options.limit : '9/1h');
      await hangUp(await serve([earlier, rateLimit({ ...options, limit })], handle), point.reached);
      await point.release();
      expect(handle).not.toHaveBeenCalled();
    });

    test.each(['identify', 'key', 'skip'])('during an async %s is counted under its own address', async (callback) => {
      const [point, handle] = [checkpoint(), vi.fn(() => ({ body: 'ok' }))];
      const app = await guard({ limit: '2/1h', [callback]: point.wait }, handle);
      for (let sent = 0; sent < 3; sent++) {
        await hangUp(app, point.reached);
        await point.release();
      }
      expect(handle).toHaveBeenCalledTimes(2);
      expect((await app.limiter.peek('default', { address: LOCAL })).remaining).toBe(0);
    });

    // @hono/node-server does not abort the signal of a HEAD request that is cancelled on HTTP/2.
    const methods = /^(Hono|Fetch) over/.test(name) ? ['GET'] : ['GET', 'HEAD'];

    test.each(methods)('before the answer to %s stays charged, and ends when the handler answers', async (method) => {
      const point = checkpoint();
      const answer = () => point.wait().then(() => ({ body: 'ok' }));
      const app = await guard({ limit: '2/15m', count: 'failures' }, answer);
      const outcomes = outcomesOf(app.limiter);
      for (let sent = 0; sent < 2; sent++) {
        await hangUp(app, point.reached, { method });
        expect(outcomes).toHaveLength(sent);
        await point.release();
        await until(() => outcomes).toEqual(times(sent + 1, 'abandoned'));
      }
      expect(await app.statuses('/')).toEqual([429]);
    });

    test('before an answer that never comes ends after the timeout', async () => {
      const point = checkpoint();
      const app = await guard({ limit: '2/15m' }, point.wait);
      const outcomes = outcomesOf(app.limiter, 1);
      await hangUp(app, point.reached);
      await until(() => outcomes).toEqual(['abandoned']);
    });

    test('in the middle of a stream stays charged, and ends at once', async () => {
      const body = new PassThrough();
      body.write('first');
      const app = await guard({ limit: '2/15m', count: 'failures' }, () => ({ body }));
      const outcomes = outcomesOf(app.limiter);
      await hangUp(app, (outgoing) => once(outgoing, 'response'));
      await until(() => outcomes).toEqual(['abandoned']);
      expect((await app.limiter.peek('default', LOCAL)).remaining).toBe(1);
    });
  });
});

describe('on Node', () => {
  test.each(['HTTP/1.1', 'HTTP/2'])('a body with an error fails its request over %s', async (transport) => {
    const limited = forNode.rateLimit({ limit: '2/1m', count: 'failures' });
    const outcomes = outcomesOf(limited);
    const body = new PassThrough();
    body.write('first');
    const handler = limited((_request, response) => pipeline(body, response, () => {}));
    await once((await listen(handler, transport)).open(), 'response');
    body.destroy(new Error('broken'));
    await until(() => outcomes).toEqual(['failed']);
    expect((await limited.peek('default', LOCAL)).remaining).toBe(1);
  });

  test('pipelined requests that wait for their turn end when the client leaves', async () => {
    const warn = vi.spyOn(process, 'emitWarning');
    const limited = forNode.rateLimit({ limit: '99/1m' });
    const outcomes = outcomesOf(limited, 0);
    const handler = vi.fn();
    const socket = connect((await listen(limited(handler))).port, LOCAL);
    socket.write('GET / HTTP/1.1\r\nHost: a\r\n\r\n'.repeat(20));
    await until(() => handler.mock.calls.length).toBe(20);
    socket.destroy();
    await until(() => outcomes).toEqual(times(20, 'abandoned'));
    expect(warn).not.toHaveBeenCalled();
  });

  test('a client that resets the connection right after its request gets no counter of its own', async () => {
    const handler = vi.fn((_request, response) => response.end());
    const limited = forNode.rateLimit({ limit: '1/1h', trustProxy: ['10.0.0.0/8'] });
    const { server, port, statuses } = await listen(limited(handler));
    await statuses('/');
    for (let sent = 0; sent < 5; sent++) {
      const socket = connect(port, LOCAL);
      const [[accepted]] = await Promise.all([once(server, 'connection'), once(socket, 'connect')]);
      socket.write(`GET / HTTP/1.1\r\nHost: a\r\nX-Forwarded-For: 203.0.113.${sent}\r\n\r\n`);
      socket.resetAndDestroy();
      await new Promise((resolve) => accepted.once('close', resolve));
    }
    expect(handler).toHaveBeenCalledTimes(1);
  });
});

describe.each(['HTTP/1.1', 'HTTP/2'])("a Hono handler that writes to Node's response over %s", (transport) => {
  test.each([
    ['before it returns', (send) => send()],
    ['after it returns', (send) => setTimeout(send, 5)],
  ])('is counted by the status that it sends %s', async (_when, schedule) => {
    const limiter = forHono.rateLimit({ limit: '2/1m', count: 'failures' });
    const outcomes = outcomesOf(limiter);
    const app = new Hono().use(limiter).get('/:status', (c) => {
      schedule(() => c.env.outgoing.writeHead(Number(c.req.param('status'))).end());
      return RESPONSE_ALREADY_SENT;
    });
    const { statuses } = await listen(webListener(app.fetch), transport);
    for (const [sent, status] of [200, 200, 401, 401].entries()) {
      expect(await statuses(`/${status}`)).toEqual([status]);
      await until(() => outcomes).toEqual(times(sent + 1, 'finished'));
    }
    expect(await statuses('/200')).toEqual([429]);
  });
});

describe('on Fetch', () => {
  const limiter = (options) => forFetch.rateLimit({ limit: '2/1m', address: () => LOCAL, ...options });
  const call = (limited, body) => limited(() => new Response(body))(new Request('http://localhost/'));

  test('a whole body is refunded before its response is returned, and keeps its content', async () => {
    const limited = limiter({ count: 'failures' });
    const response = await call(limited, 'whole');
    expect((await limited.peek('default', LOCAL)).remaining).toBe(2);
    expect([await response.text(), response.headers.get('content-type')]).toEqual([
      'whole',
      'text/plain;charset=UTF-8',
    ]);
  });

  test('a count function can read a copy of a streamed body', async () => {
    const limited = limiter({ count: async (response) => (await response.clone().json()).failed });
    const body = new PassThrough();
    body.write('{"failed":');
    setImmediate(() => body.end('false}'));
    expect(await (await call(limited, body)).json()).toEqual({ failed: false });
    expect((await limited.peek('default', LOCAL)).remaining).toBe(2);
  });

  test('a body with an error fails its request, and one that is cancelled is abandoned', async () => {
    const limited = limiter({});
    const outcomes = outcomesOf(limited);
    const broken = new ReadableStream({ pull: (controller) => controller.error(new Error('broken')) });
    await expect((await call(limited, broken)).text()).rejects.toThrow('broken');
    const cancel = vi.fn();
    await (await call(limited, new ReadableStream({ cancel }))).body.cancel('enough');
    expect([outcomes, cancel.mock.calls]).toEqual([['failed', 'abandoned'], [['enough']]]);
  });
});
