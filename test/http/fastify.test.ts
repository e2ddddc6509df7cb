import Fastify from 'fastify';
import { describe, expect, test, vi } from 'vitest';
import { rateLimit } from '../../src/adapters/fastify/index.js';
import { listen } from './client.js';

const ok = async () => 'ok';
const limitedBy = (rules) => ({ config: { rateLimit: rules } });

async function serve(app) {
  await app.ready();
  return listen(app.server);
}

test.each([
  ['before', async (app, limiter) => app.register(limiter)],
  ['after', (app, limiter) => void app.register(limiter)],
])(
  "a route's rules join the plugin's in one decision, when the plugin loads %s the routes",
  async (_when, register) => {
    const app = Fastify();
    const identify = vi.fn();
    const limiter = rateLimit({ limit: '4/1m', identify });
    await register(app, limiter);
    app
      .get('/search', limitedBy({ limit: '2/1m' }), ok)
      .get('/health', limitedBy(false), ok)
      .get('/', ok);
    const { statuses } = await serve(app);
    expect(await statuses('/search', ['/search', { method: 'HEAD' }], '/search')).toEqual([200, 200, 429]);
    expect(identify).toHaveBeenCalledTimes(3);
    expect(await statuses('/', '/nowhere', '/', '/health')).toEqual([200, 404, 429, 200]);
    expect(await limiter.peek('GET /search', '127.0.0.1')).toMatchObject({ limit: 2, remaining: 0 });
  },
);

test('routes that name a rule share it, and the plugin needs no rule of its own', async () => {
  const app = Fastify();
  await app.register(rateLimit, {});
  await app.register(rateLimit, { name: 'second', limit: '9/1m' });
  const heavy = limitedBy([{ name: 'heavy', limit: '2/1m' }]);
  const { statuses } = await serve(app.get('/a', heavy, ok).get('/b', heavy, ok).get('/', ok));
  expect(await statuses('/a', '/b', '/a', '/')).toEqual([200, 200, 429, 200]);
});

test('mistakes stop the start', async () => {
  const app = Fastify();
  await app.register(rateLimit({}));
  expect(() => app.get('/a', limitedBy({ max: 5 }), ok)).toThrow(/GET \/a.*"max"/);
  expect(() => rateLimit({ limit: '1/1m', hook: 'onSend' })).toThrow(/^hook/);
  await expect(Fastify().register(rateLimit, { limit: 5 }).ready()).rejects.toThrow(/^limit/);
});

test('callbacks see the body; a rule without any refuses before the body is read', async () => {
  const app = Fastify().register(rateLimit({}));
  const parsed = vi.fn(async () => {});
  app.post('/keyed', limitedBy({ limit: '1/1m', key: ({ body }) => body.email }), ok);
  app.post('/plain', { ...limitedBy({ limit: '0/1m' }), preValidation: parsed }, ok);
  const { statuses } = await serve(app);
  const post = (path, email) => [path, { method: 'POST', json: { email } }];
  expect(await statuses(post('/keyed', 'a'), post('/keyed', 'b'), post('/keyed', 'a'))).toEqual([200, 200, 429]);
  expect(await statuses(post('/plain', 'a'))).toEqual([429]);
  expect(parsed).not.toHaveBeenCalled();
});

describe.each([
  ['at once', (value) => value],
  ['after a wait', (value) => new Promise((resolve) => setImmediate(resolve, value))],
])('a request that is answered before preHandler, and decided %s,', (_when, give) => {
  test('is counted when it fails parsing or validation, even if a callback misses the body', async () => {
    const app = Fastify().register(rateLimit({ limit: '3/1m' }));
    const schema = { body: { type: 'object', required: ['email'] } };
    app.post('/', { schema, ...limitedBy({ limit: '9/1m', key: ({ body }) => give(body.email) }) }, ok);
    const { send, statuses } = await serve(app);
    const unparsed = { method: 'POST', headers: { 'content-type': 'application/json' } };
    const invalid = { method: 'POST', json: {} };
    const valid = { method: 'POST', json: { email: 'ann' } };
    expect(await statuses(unparsed, invalid, valid, valid, invalid)).toEqual([400, 400, 200, 429, 429]);
    const refused = await send('/', unparsed);
    expect(refused.json()).toMatchObject({ error: 'Too Many Requests', retry_after: +refused.headers['retry-after'] });
  });

  test.each(['onRequest', 'preValidation'])('is a failure when %s rejects it, and runs no handler', async (hook) => {
    const app = Fastify().register(rateLimit({ limit: '2/1m', count: 'failures', identify: ({ user }) => give(user) }));
    // As authentication hooks are often written: without `return reply`.
    const authenticate = async ({ headers }, reply) => {
      if (headers.password !== 'right') reply.code(401).header('www-authenticate', 'Basic').send('No');
    };
    const handler = vi.fn(ok);
    const { send, statuses } = await serve(app.get('/', { [hook]: authenticate }, handler));
    const right = { headers: { password: 'right' } };
    expect(await statuses(right, '/', '/', right)).toEqual([200, 401, 401, 429]);
    const refused = await send('/');
    expect([refused.status, refused.headers['www-authenticate']]).toEqual([429, undefined]);
    expect(handler).toHaveBeenCalledTimes(1);
  });

  test.each([[new Error('No')], [{ reason: 'No' }]])(
    'is refused whatever the error handler makes of %o',
    async (thrown) => {
      const app = Fastify().register(rateLimit({ limit: '1/1m', identify: () => give(undefined) }));
      app.setErrorHandler(async (_error, _request, reply) => reply.code(403).type('text/html').send('<p>No</p>'));
      const { send } = await serve(app.get('/', { preValidation: () => Promise.reject(thrown) }, ok));
      expect(await send()).toMatchObject({ status: 403, text: '<p>No</p>' });
      const refused = await send();
      expect([refused.status, refused.json().error]).toEqual([429, 'Too Many Requests']);
      expect(refused.headers['content-type']).toMatch(/^application\/json/);
    },
  );

  test('is charged once by each plugin, and by none after one has refused it', async () => {
    const [first, second] = ['2/1m', '9/1m'].map((limit) => rateLimit({ limit, identify: () => give(undefined) }));
    const app = Fastify().register(first).register(second).get('/', ok);
    const { statuses } = await serve(app.get('/broken', { preValidation: () => Promise.reject(new Error()) }, ok));
    expect(await statuses('/broken', '/', '/')).toEqual([500, 200, 429]);
    expect(await second.peek('default', '127.0.0.1')).toMatchObject({ remaining: 7 });
  });
});

test("as a hook it runs after a route's authentication", async () => {
  const { hook } = rateLimit({ identify: ({ user }) => user, limit: '0/1m', tiers: { default: '1/1m' } });
  const authenticate = async (request) => void Object.assign(request, { user: { id: 'ann' } });
  const { statuses } = await serve(Fastify().get('/', { preHandler: [authenticate, hook] }, ok));
  expect(await statuses('/', '/')).toEqual([200, 429]);
});

test('a plugin guards its own scope, per route, and its headers survive an error', async () => {
  const app = Fastify().get('/open', ok);
  const scope = async (api) => {
    api.register(rateLimit({ limit: '1/1m', per: 'route' }));
    api.get('/a/:id', ok).get('/broken', () => Promise.reject(new Error('broken')));
  };
  const { send, statuses } = await serve(app.register(scope, { prefix: '/api' }));
  expect(await statuses('/api/a/1', '/api/a/2', '/open', '/open')).toEqual([200, 429, 200, 200]);
  expect(await send('/api/broken')).toMatchObject({ status: 500, headers: { 'x-ratelimit-remaining': '0' } });
});

test.each([
  [true, [200, 429]],
  ['127.0.0.1,10.0.0.1', [200, 200]],
])('with trustProxy %s the client cannot choose its address', async (trustProxy, expected) => {
  const { statuses } = await serve(
    Fastify({ trustProxy })
      .register(rateLimit({ limit: '1/1m' }))
      .get('/', ok),
  );
  expect(await statuses({ from: '1.1.1.1, 10.0.0.1' }, { from: '2.2.2.2, 10.0.0.1' })).toEqual(expected);
});

describe.each([
  ['before', async (app, limiter) => app.register(limiter)],
  ['after', (app, limiter) => void app.register(limiter)],
])('routes that differ only by host, with the plugin loaded %s them', (_when, register) => {
  const on = (host, method = 'GET') => ['/search', { method, headers: { host } }];

  test.each([
    ['their own rules', {}, limitedBy({ limit: '1/1m' }), ['GET /search', 'GET /search (host=b)']],
    ["a rule with per: 'route'", { limit: '1/1m', per: 'route' }, {}, ['default']],
  ])('have a counter each under %s', async (_kind, options, route, names) => {
    const app = Fastify();
    const limiter = rateLimit(options);
    await register(app, limiter);
    for (const host of ['a', 'b']) app.get('/search', { ...route, constraints: { host } }, ok);
    const { send, statuses } = await serve(app);
    // The second route is asked first, and must still get the second name.
    expect((await send(...on('b'))).headers.ratelimit).toContain(`"${names.at(-1)}"`);
    expect(await statuses(on('a'), on('a'), on('b', 'HEAD'))).toEqual([200, 429, 429]);
    expect(
      limiter
        .describe()
        .rules.map(({ name }) => name)
        .sort(),
    ).toEqual(names);
  });
});

test("a request that fails validation gives its estimate back under the metered recipe's count, and counts as a request", async () => {
  const rules = [
    { name: 'requests', limit: '60/1m' },
    {
      name: 'tokens',
      limit: '10000/1m',
      cost: () => 4000,
      count: (_reply, { status }) => status < 400 || status >= 500,
    },
  ];
  const limiter = rateLimit({ rules });
  const app = Fastify()
    .register(limiter)
    .post('/', { schema: { body: { type: 'object', required: ['prompt'] } } }, ok);
  expect(await (await serve(app)).statuses({ method: 'POST', json: {} })).toEqual([400]);
  const left = (rule) => limiter.peek(rule, '127.0.0.1').then(({ remaining }) => remaining);
  expect([await left('requests'), await left('tokens')]).toEqual([59, 10_000]);
});

test('a request made with inject() finishes, and is refunded', async () => {
  const app = Fastify()
    .register(rateLimit({ limit: '1/1m', count: 'failures' }))
    .get('/', ok);
  expect([(await app.inject('/')).statusCode, (await app.inject('/')).statusCode]).toEqual([200, 200]);
});
