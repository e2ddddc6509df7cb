import Router from '@koa/router';
import Koa from 'koa';
import { expect, test } from 'vitest';
import { rateLimit } from '../../src/adapters/koa.js';
import { listen } from './client.js';

const ok = (ctx) => {
  ctx.body = 'ok';
};

test("the headers survive an error, beside the error's own", async () => {
  const app = new Koa().use(rateLimit({ limit: '2/1m', count: 'failures' }));
  app.use((ctx) => ctx.throw(401, { headers: { 'www-authenticate': 'Basic' } }));
  const { send, statuses } = await listen(app.callback());
  const headers = { 'x-ratelimit-remaining': '1', 'www-authenticate': 'Basic' };
  expect(await send()).toMatchObject({ status: 401, headers });
  expect(await statuses('/', '/')).toEqual([401, 429]);
});

test.each([
  [{ proxy: true }, [200, 429]],
  [{ proxy: true, maxIpsCount: 2 }, [200, 200]],
])('with %j the client cannot choose its address', async (settings, expected) => {
  const { statuses } = await listen(
    new Koa(settings)
      .use(rateLimit({ limit: '1/1m' }))
      .use(ok)
      .callback(),
  );
  expect(await statuses({ from: '1.1.1.1, 10.0.0.1' }, { from: '2.2.2.2, 10.0.0.1' })).toEqual(expected);
});

test('inside a router it knows the route', async () => {
  const router = new Router().use(rateLimit({ limit: '1/1m', per: 'route' }));
  const { statuses } = await listen(new Koa().use(router.get('/a/:id', ok).get('/b', ok).routes()).callback());
  expect(await statuses('/a/1', '/A/2', '/b')).toEqual([200, 429, 200]);
});
