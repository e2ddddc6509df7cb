import { calendarQuota, createLimiter } from 'headgate';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { createApp } from '../../examples/metered/app.js';
import { backwards, type Model } from '../../examples/metered/model.js';
import { eventually } from '../support/process.js';
import { type Api, listen, MINUTE, onRedis, STORES, signedIn, startExample } from './support.js';

const headers = signedIn('demo-pro');
const PATH = '/v1/completions';
const words = (count: number) => 'a '.repeat(count);
const complete = (api: Api, json: object) => api.send(PATH, { headers, json });

/** Requests this minute, tokens this minute and tokens this month. */
async function used(api: Api, key = 'demo-pro') {
  const { body } = await api.send('/usage', { headers: signedIn(key) });
  return body.usage.slice(0, 3).map(({ used }) => used);
}

/** A model that says one token, and the rest only when told to. It answers a prompt from `words` as usual. */
function pausedModel() {
  let resume = () => {};
  const resumed = new Promise<void>((resolve) => (resume = resolve));
  async function* model(prompt, maxTokens) {
    if (prompt.startsWith('a ')) return yield* backwards(prompt, maxTokens);
    yield 'first';
    await resumed;
    yield* ['second', 'third'];
  }
  return { model, resume };
}

describe.for(STORES)('on %s', ([, open]) => {
  async function start(model?: Model) {
    const { time, store } = await open();
    const app = createApp(store, { model, sendWarning: async () => {} });
    return { time, app, api: await listen(app) };
  }

  test('the estimate is replaced by the true cost, for that caller alone', async () => {
    const { api } = await start();
    const { body } = await complete(api, { prompt: 'one two three', max_tokens: 5000 });
    expect(body).toEqual({ text: 'three two one', usage: { total_tokens: 6 } });
    expect(await used(api)).toEqual([1, 6, 6]);
    expect(await used(api)).toEqual([1, 6, 6]);
    expect(await used(api, 'demo-free')).toEqual([0, 0, 0]);
  });

  test('a stream holds its estimate until it ends', async () => {
    const { model, resume } = pausedModel();
    const { api } = await start(model);
    const json = { prompt: 'hello', max_tokens: 6000, stream: true };
    const stream = await api.open(PATH, { headers, json });
    expect(await used(api)).toEqual([1, 6001, 6001]);
    expect((await complete(api, json)).status).toBe(429);

    resume();
    expect(await stream.text()).toMatch(/^data: {"token":"first"}\n\n.*data: {"usage":{"total_tokens":4}}\n\n$/s);
    expect(await used(api)).toEqual([1, 4, 4]);
    expect((await complete(api, json)).status).toBe(200);
  });

  test('a client that leaves pays for what was made', async () => {
    const { model, resume } = pausedModel();
    const { api, app } = await start(model);
    const { write } = app.response;
    app.response.write = function (...chunk) {
      this.once('close', resume);
      return write.apply(this, chunk);
    };
    const stream = await api.open(PATH, { headers, json: { prompt: 'hello', stream: true } });
    await stream.body?.cancel();
    await eventually(async () => (await used(api))[1] < 257);
    expect(await used(api)).toEqual([1, 3, 3]);
  });

  test('a model that fails is paid for what it made', async () => {
    const { api } = await start(async function* () {
      yield 'first';
      throw new Error('The model fell over.');
    });
    expect((await complete(api, { prompt: 'hello' })).status).toBe(500);
    expect(await used(api)).toEqual([1, 2, 2]);
  });

  test('60 requests a minute, of which a bad one uses no tokens', async () => {
    const { time, api } = await start();
    expect((await complete(api, { prompt: 'hello', max_tokens: -1 })).status).toBe(400);
    expect(await api.tally(60, PATH, { headers, json: { prompt: 'hello' } })).toEqual({ 200: 59, 429: 1 });
    expect(await used(api)).toEqual([60, 118, 118]);
    time.now += MINUTE;
    expect(await used(api)).toEqual([0, 0, 118]);
  });

  test('10,000 tokens a minute and a million a month, which is back on the billing day', async () => {
    const { time, api } = await start();
    const large = { prompt: words(9999), max_tokens: 1 };
    const small = { prompt: '', max_tokens: 1 };
    await complete(api, large);
    expect(await complete(api, small)).toMatchObject({ status: 429, body: { retry_after: 60 } });
    for (let minute = 1; minute < 100; minute++) {
      time.now += MINUTE;
      expect((await complete(api, large)).status).toBe(200);
    }
    time.now += MINUTE;
    const billingDay = Date.UTC(2030, 0, 20, 16);
    expect((await complete(api, small)).body.retry_after).toBe((billingDay - time.now) / 1000);
    expect(await used(api)).toEqual([0, 0, 1_000_000]);
    time.now = billingDay;
    expect((await complete(api, large)).status).toBe(200);
  });

  /** Two copies of the API on one store, and one customer whose row the test can change. */
  async function selling(row, model?: Model) {
    const { time, store, another } = await open();
    const customer = { id: 'pro-user', plan: 'free', subscribedAt: new Date('2025-01-31T09:30Z'), ...row };
    const sendWarning = vi.fn(async (_customer, _usage) => {});
    const services = { model, findCustomer: async () => customer, sendWarning };
    const apis = await Promise.all([store, another()].map((each) => listen(createApp(each, services))));
    const settledTokens = createLimiter({
      name: 'settled-tokens',
      store,
      limit: calendarQuota({ limit: 1, per: 'month' }),
    });
    return {
      time,
      customer,
      apis,
      api: apis[0],
      sendWarning,
      /** Uses `tokens` tokens, and gives the status. */
      spend: async (tokens, api = apis[0]) =>
        (await complete(api, { prompt: words(tokens - 1), max_tokens: 1 })).status,
      /** The warnings sent so far, once `tokens` have been settled in this period. */
      async warnedAfter(tokens) {
        await eventually(async () => (await settledTokens.peek(customer.id)).used === tokens);
        await Promise.all(apis.map((api) => used(api)));
        return sendWarning.mock.calls.map(([, usage]) => usage.used);
      },
    };
  }

  test('a subscription of 31 January renews on 28 February, and then on 31 March', async () => {
    const { time, spend } = await selling({ monthlyTokens: 100 });
    time.now = Date.UTC(2030, 1, 10);
    for (const renewal of [Date.UTC(2030, 1, 28, 9, 30), Date.UTC(2030, 2, 31, 9, 30)]) {
      expect(await spend(100)).toBe(200);
      time.now = renewal - 1;
      expect(await spend(2)).toBe(429);
      time.now = renewal;
    }
    expect(await spend(100)).toBe(200);
  });

  test("an override in the application's table applies at once, and keeps the usage", async () => {
    const { customer, spend } = await selling({ monthlyTokens: 100 });
    expect([await spend(100), await spend(50)]).toEqual([200, 429]);
    customer.monthlyTokens = 150;
    expect([await spend(50), await spend(2)]).toEqual([200, 429]);
  });

  test('only the enterprise plan goes into overage, which the usage page shows', async () => {
    const { api, customer, spend } = await selling({ plan: 'pro', monthlyTokens: 1000 });
    expect([await spend(900), await spend(900)]).toEqual([200, 429]);
    customer.plan = 'enterprise';
    const over = await complete(api, { prompt: words(899), max_tokens: 1 });
    expect(over).toMatchObject({ status: 200, headers: { 'x-ratelimit-limit': '60', 'x-ratelimit-remaining': '58' } });
    const { body } = await api.send('/usage', { headers });
    expect(body.usage[2]).toMatchObject({ name: 'tokens-a-month', used: 1800, limit: 1000, overage: 800 });
    const page = await api.send('/usage', { headers: { ...headers, accept: 'text/html' } });
    expect(page.body).toContain('1,800 of 1,000 tokens a month, of which 800 are billed as overage');
  });

  test('the free plan has one stream at a time over all processes, and other requests go on', async () => {
    const { model, resume } = pausedModel();
    const { apis, spend } = await selling({}, model);
    const json = { prompt: 'hold', stream: true };
    const openStreams = async () => (await apis[1].send('/usage', { headers })).body.usage[3].used;
    const stream = await apis[0].open(PATH, { headers, json });
    expect((await complete(apis[1], json)).status).toBe(429);
    expect(await used(apis[1])).toEqual([1, 257, 257]);
    expect(await spend(10, apis[1])).toBe(200);
    expect(await openStreams()).toBe(1);

    resume();
    await stream.text();
    await eventually(async () => (await openStreams()) === 0);
    expect((await complete(apis[1], json)).status).toBe(200);
  });

  test('the warning at 80% is sent once in each period, by one of the processes', async () => {
    const { time, apis, spend, sendWarning, warnedAfter } = await selling({ monthlyTokens: 1000 });
    await spend(799);
    expect(await warnedAfter(799)).toEqual([]);
    await Promise.all(Array.from({ length: 10 }, (_, index) => spend(10, apis[index % 2])));
    await eventually(() => sendWarning.mock.calls.length > 0);
    expect(await warnedAfter(899)).toHaveLength(1);

    time.now = Date.UTC(2030, 1, 1);
    await spend(800, apis[1]);
    await eventually(() => sendWarning.mock.calls.length > 1);
    expect((await warnedAfter(800)).slice(1)).toEqual([800]);
  });

  test("no estimate sets the warning off: neither a request's own, nor that of another under way", async () => {
    const { model, resume } = pausedModel();
    const { api, spend, warnedAfter } = await selling({ monthlyTokens: 1000 }, model);
    const stream = await api.open(PATH, { headers, json: { prompt: 'hold', max_tokens: 900, stream: true } });
    await spend(10);
    expect(await warnedAfter(10)).toEqual([]);
    expect((await used(api))[2]).toBe(911);
    resume();
    await stream.text();
    expect(await warnedAfter(14)).toEqual([]);
  });

  test('a warning that could not be sent is tried again', async () => {
    const logged = vi.spyOn(console, 'error').mockImplementation(() => {});
    onTestFinished(() => logged.mockRestore());
    const { spend, sendWarning } = await selling({ monthlyTokens: 1000 });
    sendWarning.mockRejectedValueOnce(new Error('The mail server is down.'));
    await spend(800);
    await eventually(() => logged.mock.calls.length > 0);
    await spend(10);
    await eventually(() => sendWarning.mock.calls.length > 1);
    expect(sendWarning.mock.calls[1][1]).toEqual({ used: 810, limit: 1000 });
  });
});

test('while Redis is down it serves, and shows no usage rather than a wrong one', async () => {
  const { store, redis } = await onRedis();
  const api = await listen(createApp(store));
  await redis.kill();
  expect((await complete(api, { prompt: 'hello' })).status).toBe(200);
  expect((await api.send('/usage', { headers })).status).toBe(503);
});

test('it runs as a program, with a usage page, and limits strangers', async () => {
  const example = await startExample('metered');
  await complete(example, { prompt: 'one two three', stream: true });
  const page = await example.send('/usage', { headers: { ...headers, accept: 'text/html' } });
  expect(page.body).toContain('6 of 1,000,000 tokens a month');
  expect((await example.send('/usage', { headers: signedIn('demo-support') })).status).toBe(403);
  expect(await example.tally(21, '/usage', { headers: signedIn('made-up') })).toEqual({ 401: 20, 429: 1 });
});
