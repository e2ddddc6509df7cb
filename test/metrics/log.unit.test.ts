import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { plainEngine } from '../../src/http/plain-request.js';
import { createLimiter } from '../../src/index.js';
import { logRefusals } from '../../src/metrics/prometheus/index.js';

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

function logged(source, options = {}) {
  const records = [];
  const stop = logRefusals(source, { logger: { warn: (record) => records.push(record) }, ...options });
  return { records, stop };
}

test("a refusal is one record with no raw path, and a shadow rule's is marked", () => {
  const rules = [
    { name: 'users', paths: ['/users/:id'], limit: '2/1m' },
    { name: 'trial', limit: '1/1m', shadow: true },
  ];
  const engine = plainEngine({ name: 'api', rules });
  const { records } = logged(engine);
  for (const path of ['/users/1', '/users/2', '/users/3?secret'])
    engine.check({ method: 'get', path, address: '203.0.113.7', id: 7 });
  expect(records).toEqual([
    expect.objectContaining({ rule: 'trial', shadow: true, limit: 1 }),
    {
      event: 'rate_limit_refusal',
      message: 'Refused by a rate limit',
      limiter: 'api',
      rule: 'users',
      client: 'id:7',
      reason: 'limit',
      limit: 2,
      retryAfterMs: 60_000,
      degraded: false,
      shadow: false,
      address: '203.0.113.7',
      method: 'GET',
      endpoint: '/users/:id',
      tier: 'default',
    },
  ]);
});

test('keys are logged only as digests', () => {
  const limiter = createLimiter({ limit: '0/1m' });
  const engine = plainEngine({ limit: '0/1m', key: () => 'a-secret' });
  const { records } = logged([limiter, engine], { maxRecords: 5 });
  limiter.consumeSync('a-secret');
  engine.check({ address: '203.0.113.7' });
  expect(records.map(({ client }) => client)).toEqual(Array(2).fill(expect.stringMatching(/^key:[\da-f]{32}$/)));
  expect(JSON.stringify(records)).not.toContain('a-secret');
});

test('one flooding client takes one record, and leaves room for others', () => {
  const limiter = createLimiter({ limit: '0/1m' });
  const { records } = logged(limiter);
  for (let call = 0; call < 10_000; call++) limiter.consumeSync('flood');
  limiter.consumeSync('another');
  expect(records).toHaveLength(2);
  vi.advanceTimersByTime(60_000);
  expect(records[2]).toMatchObject({ event: 'rate_limit_summary', suppressed: 9999 });
  expect(vi.getTimerCount()).toBe(0);
  limiter.consumeSync('flood');
  expect(records).toHaveLength(4);
});

test('a flood of clients is capped, and stopping accounts for the rest', () => {
  const limiter = createLimiter({ limit: '0/1m' });
  const { records, stop } = logged(limiter);
  for (let client = 0; client < 10_000; client++) limiter.consumeSync(client);
  stop();
  limiter.consumeSync('late');
  expect(records).toHaveLength(61);
  expect(records[60].suppressed).toBe(9940);
});

test('a logger that throws fails nothing, and is reported once', () => {
  const errors = vi.spyOn(console, 'error').mockImplementation(() => {});
  const limiter = createLimiter({ limit: '0/1m' });
  logged(limiter, { logger: { warn: () => JSON.parse('') } });
  for (const key of ['a', 'a']) expect(limiter.consumeSync(key).allowed).toBe(false);
  vi.advanceTimersByTime(60_000);
  expect(errors).toHaveBeenCalledOnce();
  errors.mockRestore();
});

test('wrong options are named', () => {
  const limiter = createLimiter({ limit: '0/1m' });
  expect(() => logRefusals(limiter, {})).toThrow(/logger\.warn/);
  expect(() => logged(limiter, { period: 60 })).toThrow(/period/);
});
