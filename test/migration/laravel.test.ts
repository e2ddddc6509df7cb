import { readFileSync } from 'node:fs';
import express from 'express';
import request from 'supertest';
import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { rateLimit, reply } from '../../src/adapters/express/index.js';
import { createLimiter } from '../../src/index.js';
import { inTurn } from '../express-rate-limit/support.js';

beforeEach(() => void vi.useFakeTimers({ toFake: ['Date'] }));
afterEach(() => vi.useRealTimers());

const identify = (req) => req.user && { id: req.user.id };

/** An app whose user is `?user=`, and which answers 404 for `/missing` and 200 for all else that `mount` lets by. */
function appWith(mount) {
  const app = express().use((req, _res, next) => {
    req.user = req.query.user && { id: req.query.user };
    next();
  });
  mount(app);
  return app.use((req, res) => res.sendStatus(req.path === '/missing' ? 404 : 200));
}

const behind = (options) => appWith((app) => app.use(rateLimit(options)));
const statuses = (app, ...urls) => inTurn(urls.length, async (index) => (await request(app).get(urls[index])).status);

async function limiterAfter(hits) {
  const limiter = createLimiter({ limit: '5/1m' });
  await inTurn(hits, () => limiter.consume('ann'));
  return limiter;
}

/** By the first cell of each row in docs/migration.md. */
const ROWS = {
  async 'throttle:60,1'() {
    const app = appWith((app) => app.use('/api', express.Router().use(rateLimit({ limit: '60/1m', identify }))));
    expect(await statuses(app, ...Array(30).fill(['/api/a', '/api/b']).flat())).toEqual(Array(60).fill(200));
    expect(await statuses(app, '/api/c', '/outside', '/api/a?user=ann')).toEqual([429, 200, 200]);
    vi.advanceTimersByTime(60_000);
    expect(await statuses(app, '/api/c')).toEqual([200]);

    const own = () => rateLimit({ limit: '1/1m' });
    const apart = appWith((app) => app.use('/a', own()).use('/b', own()));
    expect(await statuses(apart, '/a', '/b')).toEqual([200, 200]);
    const shared = own();
    const together = appWith((app) => app.use('/a', shared).use('/b', shared));
    expect(await statuses(together, '/a', '/b')).toEqual([200, 429]);
  },

  async "RateLimiter::for('uploads', …)"() {
    const uploads = rateLimit({ name: 'uploads', limit: '2/1m' });
    const app = appWith((app) => app.get('/audio', uploads).get('/video', uploads));
    expect(await statuses(app, '/audio', '/video', '/audio', '/text')).toEqual([200, 200, 429, 200]);
  },

  async '$request->user() ? … : …'() {
    const app = behind({ identify, limit: (req) => (req.user ? '2/1m' : '1/1m') });
    expect(await statuses(app, '/', '/')).toEqual([200, 429]);
    expect(await statuses(app, '/?user=ann', '/?user=ann', '/?user=ann', '/?user=bob')).toEqual([200, 200, 429, 200]);
  },

  async 'by()'() {
    const byTeam = behind({ limit: '1/1m', key: (req) => req.query.team });
    expect(await statuses(byTeam, '/?team=a', '/?team=b', '/?team=a')).toEqual([200, 200, 429]);
    const together = behind({ limit: '1/1m', identify, key: () => 'all' });
    expect(await statuses(together, '/?user=ann', '/?user=bob')).toEqual([200, 429]);
  },

  async '[Limit::…, Limit::…]'() {
    const oneKey = behind({ limit: ['2/1m', '3/1d'] });
    expect(await statuses(oneKey, '/', '/', '/')).toEqual([200, 200, 429]);
    vi.advanceTimersByTime(60_000);
    expect(await statuses(oneKey, '/', '/')).toEqual([200, 429]);

    const rules = [
      { name: 'all', limit: '2/1m', key: () => 'all' },
      { name: 'email', limit: '1/1m', key: (req) => req.query.email },
    ];
    const urls = ['a', 'a', 'b', 'c'].map((email) => `/?email=${email}`);
    expect(await statuses(behind({ rules }), ...urls)).toEqual([200, 429, 200, 429]);
  },

  async 'Limit::none()'() {
    const app = behind({ limit: (req) => (req.user ? 'unlimited' : '1/1m') });
    expect(await statuses(app, '/', '/', '/?user=vip', '/?user=vip')).toEqual([200, 429, 200, 200]);
  },

  async 'response()'() {
    const app = behind({
      limit: '1/1m',
      respond: () => reply('Calm down', { status: 420, headers: { 'X-Why': 'haste' } }),
    });
    await request(app).get('/');
    const headers = { 'x-why': 'haste', 'retry-after': '60', 'x-ratelimit-limit': '1' };
    expect(await request(app).get('/')).toMatchObject({ status: 420, text: 'Calm down', headers });
  },

  async 'after()'() {
    const app = behind({ limit: '2/1m', count: (res) => res.statusCode === 404 });
    expect(await statuses(app, '/', '/', '/', '/missing', '/missing', '/')).toEqual([200, 200, 200, 404, 404, 429]);
  },

  async 'tooManyAttempts()'() {
    const tooMany = async (limiter, options) => !(await limiter.peek('ann', options)).allowed;
    const limiter = await limiterAfter(4);
    expect([await tooMany(limiter), await tooMany(limiter), await tooMany(limiter, { limit: '4/1m' })]).toEqual([
      false,
      false,
      true,
    ]);
    expect(await tooMany(await limiterAfter(5))).toBe(true);
  },

  async 'hit()'() {
    const limiter = await limiterAfter(0);
    expect((await limiter.consume('ann')).remaining).toBe(4);
    expect((await limiter.consume('ann', { cost: 3 })).remaining).toBe(1);
  },

  async 'attempts()'() {
    const { limit, remaining } = await (await limiterAfter(3)).peek('ann');
    expect(limit - remaining).toBe(3);
  },

  async 'remaining()'() {
    expect((await (await limiterAfter(3)).peek('ann')).remaining).toBe(2);
  },

  async 'availableIn()'() {
    const limiter = await limiterAfter(1);
    vi.advanceTimersByTime(13_000);
    expect(await limiter.peek('ann')).toMatchObject({ resetAfterMs: 47_000, retryAfterMs: 0 });
  },

  async 'clear()'() {
    const limiter = await limiterAfter(5);
    await limiter.reset('ann');
    expect((await limiter.peek('ann')).remaining).toBe(5);
  },

  async 'attempt()'() {
    const limiter = await limiterAfter(4);
    const action = vi.fn(() => 'sent');
    expect(await limiter.attempt('ann', action)).toMatchObject({ allowed: true, value: 'sent' });
    expect(await limiter.attempt('ann', action)).toMatchObject({ allowed: false });
    expect(action).toHaveBeenCalledOnce();
  },
};

test.each(Object.entries(ROWS))('%s', (_, check) => check());

test('the table in the manual has these rows and no others', () => {
  const [, section] = readFileSync('docs/migration.md', 'utf8').split('## From Laravel');
  expect([...section.matchAll(/^\| `(.+?)` \|/gm)].map(([, feature]) => feature)).toEqual(Object.keys(ROWS));
});
