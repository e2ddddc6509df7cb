import express5 from 'express';
import express4 from 'express4';
import { describe, expect, test, vi } from 'vitest';
import { rateLimit } from '../../src/adapters/express/index.js';
import { listen } from './client.js';

const ok = (_request, response) => response.send('ok');

describe.each([
  ['Express 5', express5],
  ['Express 4', express4],
])('%s', (_name, express) => {
  test('paths are whole, whatever the mount, before or after a rewrite', async () => {
    const app = express().use((request, _response, next) => {
      request.url = request.url.replace('/v1', '');
      next();
    });
    app.use('/api', rateLimit({ limit: '0/1m', paths: ['/api/login', '/v1/api/old', '/api/:a/:b'] })).use(ok);
    const { statuses } = await listen(app);
    expect(await statuses('/api/login', '/v1/api/login', '/v1/api/old', '/api/old', '/api')).toEqual([
      429, 429, 429, 200, 200,
    ]);
  });

  test('a middleware mounted globally and on the route charges once; one on two routes is shared', async () => {
    const limiter = rateLimit({ limit: '2/1m' });
    const { statuses } = await listen(express().use('/a', limiter).get('/a', limiter, ok).get('/b', limiter, ok));
    expect(await statuses('/a', '/b', '/a')).toEqual([200, 200, 429]);
  });

  test.each([[true], [() => true], [['0.0.0.0/1', '128.0.0.0/1']], [1], ['loopback']])(
    "with 'trust proxy' %s, the client is the entry that the proxy wrote",
    async (setting) => {
      const { statuses } = await listen(
        express()
          .set('trust proxy', setting)
          .use(rateLimit({ limit: '1/1m' }), ok),
      );
      const requests = ['1.1.1.1, 203.0.113.7:1', '2.2.2.2, 203.0.113.7:2', '203.0.113.8'].map((from) => ({ from }));
      expect(await statuses(...requests)).toEqual([200, 429, 200]);
    },
  );

  test('two trusted hops are honoured', async () => {
    const { statuses } = await listen(
      express()
        .set('trust proxy', 2)
        .use(rateLimit({ limit: '1/1m' }), ok),
    );
    expect(await statuses({ from: '1.1.1.1, 10.0.0.1' }, { from: '2.2.2.2, 10.0.0.1' })).toEqual([200, 200]);
  });

  test("a global mount knows each request's route, through routers, and never as the client spelt it", async () => {
    const limiter = rateLimit({ limit: '1/1m', per: 'route' });
    const routes = [];
    limiter.on('decision', ({ endpoint }) => routes.push(endpoint));
    const posts = express.Router({ mergeParams: true }).get('/', ok);
    posts.get('/:post', (request, response) => response.json(request.params));
    const app = express().set('env', 'test').use(limiter);
    app.all(/.*/, (_request, _response, next) => next());
    app.post('/users/me', ok).get('/users/:id', ok).use('/orgs/:org/posts', posts);
    const { send, statuses } = await listen(app);
    expect((await send('/ORGS/acme/posts/7')).json()).toEqual({ org: 'acme', post: '7' });
    expect(await statuses('/orgs/x/Posts/8', '/orgs/x/posts', '/users/me', '/USERS/2/', '/users/%zz')).toEqual([
      429, 200, 200, 429, 400,
    ]);
    const post = '/orgs/:param/posts/:post';
    expect(routes).toEqual([post, post, '/orgs/:param/posts', '/users/:id', '/users/:id', '*']);

    await expect(limiter.reset('default', '127.0.0.1')).rejects.toThrow(/`route`/);
    await limiter.reset('default', { address: '127.0.0.1', route: '/users/:id' });
    expect(await statuses('/users/3')).toEqual([200]);
  });

  test('a mounted application knows its routes', async () => {
    const limiter = rateLimit({ limit: '9/1m' });
    const routes = [];
    limiter.on('decision', ({ endpoint }) => routes.push(endpoint));
    await (await listen(express().use('/t/:tenant', express().get('/a/:b', limiter, ok)))).send('/t/1/a/2');
    expect(routes).toEqual(['/t/:tenant/a/:b']);
  });

  test('nothing throws when the response has already been sent', async () => {
    const [failed, handler] = [vi.fn(), vi.fn()];
    const app = express().use((_request, response, next) => {
      response.send('early');
      next();
    });
    app.use(rateLimit({ limit: '1/1m', count: 'failures' }), handler, (error, _req, _res, _next) => failed(error));
    expect(await (await listen(app)).statuses('/', '/')).toEqual([200, 200]);
    expect([handler.mock.calls.length, failed.mock.calls]).toEqual([1, []]);
  });

  test('the login recipe counts an e-mail address once, however it is typed', async () => {
    const email = (request) =>
      String(request.body?.email ?? '')
        .trim()
        .toLowerCase();
    const limiter = rateLimit({ limit: '2/15m', key: email, count: 'failures' });
    const { statuses } = await listen(express().post('/', express.json(), limiter, (_, res) => res.sendStatus(401)));
    const typed = ['Ann@Example.com', ' ann@example.com', 'ANN@example.com ', 'bob@example.com'];
    expect(await statuses(...typed.map((each) => ({ method: 'POST', json: { email: each } })))).toEqual([
      401, 401, 429, 401,
    ]);
  });
});

test.each([{ 'content-length': 15 }, { 'transfer-encoding': 'chunked' }])(
  "a request with a body (%j) cannot escape its key's counter by posing as a preflight",
  async (framing) => {
    const limiter = rateLimit({ limit: '1/1m', key: ({ body }) => body.email });
    const { statuses } = await listen(express5().use(express5.json(), limiter, (_req, res) => res.end()));
    const headers = { origin: 'https://example.com', 'access-control-request-method': 'POST', ...framing };
    const json = { email: 'ann' };
    expect(await statuses({ method: 'POST', json }, { method: 'OPTIONS', headers, json })).toEqual([200, 429]);
  },
);
