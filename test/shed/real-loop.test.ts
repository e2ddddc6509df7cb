// The shedder on the real event loop. Each test waits for what must happen, and times nothing.
import { expect, test } from 'vitest';
import { rateLimit } from '../../src/adapters/fetch.js';
import { hostRuntime } from '../../src/http/shed/runtime.js';

function compute(ms: number) {
  const end = performance.now() + ms;
  while (performance.now() < end);
}

test('idle time grows while the loop waits, and not while it works', async () => {
  const { idleTime } = hostRuntime();
  const before = idleTime();
  compute(5);
  expect(idleTime()).toBe(before);
  await expect.poll(idleTime, { timeout: 20_000 }).toBeGreaterThan(before);
});

test('a handler that is sent too much sheds normal requests, serves critical ones, and answers them all', async () => {
  const priority = (request) => (request.url.endsWith('/pay') ? 'critical' : 'normal');
  const handler = rateLimit({ shed: { priority } })(() => {
    compute(20);
    return new Response('ok');
  });
  const critical = [];
  const normal = [];
  let shed = 0;
  const start = performance.now();
  while (shed === 0) {
    await new Promise((resolve) => setTimeout(resolve, 5));
    const due = (performance.now() - start) / 4;
    while (normal.length < due) {
      normal.push(handler(new Request('http://localhost/')).then(({ status }) => (shed += Number(status === 503))));
    }
    if (critical.length < due / 100) critical.push(handler(new Request('http://localhost/pay')));
  }
  await Promise.all(normal);
  expect(new Set((await Promise.all(critical)).map(({ status }) => status))).toEqual(new Set([200]));
  expect(shed).toBeLessThan(normal.length);
});
