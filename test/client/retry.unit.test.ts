import { getEventListeners } from 'node:events';
import { describe, expect, test, vi } from 'vitest';
import { createFetch } from '../../src/client/index.js';
import { fakeServer, finished, reply, START, times, URL_A, useFakeTime } from './support.js';

useFakeTime();

function refusing(count, status, headers, options = {}) {
  const server = fakeServer((n) => (n < count ? reply(status, headers) : reply(200)));
  return { ...server, fetch: createFetch({ fetch: server.fetch, ...options }) };
}

describe('waiting', () => {
  test.each([429, 503, 403])('after a %i lasts as long as Retry-After says', async (status) => {
    const { fetch, times } = refusing(2, status, { 'Retry-After': '7' });
    expect((await finished(fetch(URL_A))).status).toBe(200);
    expect(times).toEqual([0, 7000, 14_000]);
  });

  test('lasts until the date in Retry-After', async () => {
    const { fetch, times } = refusing(1, 429, { 'Retry-After': new Date(START + 4700).toUTCString() });
    await finished(fetch(URL_A));
    expect(times).toEqual([0, 4700]);
  });

  test.each([
    [0, [0, 0, 0, 0]],
    [0.5, [250, 500, 1000, 1500]],
  ])('is otherwise a random part of a doubling ceiling: %d', async (random, waits) => {
    vi.spyOn(Math, 'random').mockReturnValue(random);
    const heard = [];
    const onRetry = ({ waitMs }) => heard.push(waitMs);
    const { fetch, times } = refusing(4, 503, { 'Retry-After': 'soon' }, { maxBackoff: '3s', onRetry });
    expect((await finished(fetch(URL_A))).status).toBe(200);
    expect(heard).toEqual(waits);
    expect(times.at(-1)).toBeGreaterThanOrEqual(waits.reduce((sum, each) => sum + each));
  });

  test('lasts until a spent quota is back, where there is no Retry-After', async () => {
    const { fetch, times } = refusing(1, 429, { RateLimit: '"api";r=0;t=20' });
    await finished(fetch(URL_A));
    expect(times).toEqual([0, 20_000]);
  });
});

describe('giving up returns the last refusal', () => {
  test('after maxAttempts, with its body', async () => {
    const server = fakeServer((n) => new Response(`refusal ${n}`, { status: 429 }));
    const response = await finished(createFetch({ fetch: server.fetch, maxAttempts: 3 })(URL_A));
    expect(await response.text()).toBe('refusal 2');
  });

  test('when the next wait would pass maxWait', async () => {
    const { fetch, times } = refusing(9, 429, { 'Retry-After': '4' }, { maxWait: '10s' });
    expect((await finished(fetch(URL_A))).status).toBe(429);
    expect(times).toEqual([0, 4000, 8000]);
  });

  test('at once when Retry-After is absurd, and later calls are not held', async () => {
    const { fetch, times } = refusing(1, 429, { 'Retry-After': '999999999999' });
    expect((await fetch(URL_A)).status).toBe(429);
    expect((await fetch(URL_A)).status).toBe(200);
    expect(times).toEqual([0, 0]);
  });
});

describe('a 403', () => {
  test('with nothing remaining holds all calls until the reset, and a POST is sent again', async () => {
    const reset = Math.ceil(START / 1000) + 20;
    const { fetch, times: sent } = refusing(1, 403, { 'X-RateLimit-Remaining': '0', 'X-RateLimit-Reset': reset });
    const responses = await finished(times(3, () => fetch(URL_A, { method: 'POST' })));
    expect(responses.map(({ status }) => status)).toEqual([200, 200, 200]);
    expect(sent).toEqual([0, 20_700, 20_700, 20_700]);
  });

  test.each([{}, { 'X-RateLimit-Remaining': '7' }])(
    'with %j is about permission, and is passed on',
    async (headers) => {
      const { fetch, times } = refusing(1, 403, headers);
      expect([(await fetch(URL_A)).status, times.length]).toEqual([403, 1]);
    },
  );
});

test.each([200, 400, 500, 502])('a %i is not retried', async (status) => {
  const { fetch, times } = refusing(1, status, { 'Retry-After': '1' });
  expect((await fetch(URL_A)).status).toBe(status);
  expect(times).toHaveLength(1);
});

test('a network error is passed on, and the next call goes', async () => {
  const server = fakeServer((n) => (n === 0 ? Promise.reject(new TypeError('fetch failed')) : reply(200)));
  const fetch = createFetch({ fetch: server.fetch });
  const [first, second] = await Promise.allSettled([fetch(URL_A), fetch(URL_A)]);
  expect([first.reason.message, second.value.status]).toEqual(['fetch failed', 200]);
});

test('the body of a refusal that is retried is let go', async () => {
  const cancel = vi.fn();
  const server = fakeServer((n) =>
    n > 0 ? reply(200) : new Response(new ReadableStream({ cancel }), { status: 429 }),
  );
  await finished(createFetch({ fetch: server.fetch })(URL_A));
  expect(cancel).toHaveBeenCalledOnce();
});

describe('a signal', () => {
  test('ends both kinds of wait with its reason, through one listener, and leaves no timer', async () => {
    const { fetch, times: sent } = refusing(1, 429, { 'Retry-After': '60' });
    const controller = new AbortController();
    const calls = times(30, () => fetch(URL_A, { signal: controller.signal }).catch((error) => error));
    await vi.advanceTimersByTimeAsync(1000);
    expect(getEventListeners(controller.signal, 'abort')).toHaveLength(1);
    controller.abort('enough');
    expect(new Set(await calls)).toEqual(new Set(['enough']));
    expect([sent.length, vi.getTimerCount()]).toEqual([1, 0]);
    expect((await finished(fetch(URL_A))).status).toBe(200);
  });

  test("that is a Request's own, and already aborted, sends nothing", async () => {
    const { fetch, times } = refusing(0);
    await expect(fetch(new Request(URL_A, { signal: AbortSignal.abort('early') }))).rejects.toBe('early');
    expect(times).toEqual([]);
  });
});

test.each([
  [{ retries: 3 }, 'UNKNOWN_OPTION', 'retries'],
  [{ maxAttempts: 0 }, 'INVALID_OPTION', 'maxAttempts'],
  [{ maxWait: 60 }, 'INVALID_DURATION', 'maxWait'],
  [{ scope: 'origin' }, 'INVALID_OPTION', 'scope'],
])('createFetch(%j) names the mistake', (options, code, option) => {
  expect(() => createFetch(options)).toThrow(expect.objectContaining({ code, option }));
});
