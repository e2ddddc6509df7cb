import { describe, expect, test } from 'vitest';
import { createApp } from '../../examples/metered/app.js';
import type { Model } from '../../examples/metered/model.js';
import { eventually } from '../support/process.js';
import { type Api, listen, MINUTE, onRedis, STORES, signedIn, startExample } from './support.js';

const headers = signedIn('demo-pro');
const PATH = '/v1/completions';
const words = (count: number) => 'a '.repeat(count);
const complete = (api: Api, json: object) => api.send(PATH, { headers, json });

/** Requests this minute, tokens this minute and tokens this month. */
async function used(api: Api, key = 'demo-pro') {
  const { body } = await api.send('/usage', { headers: signedIn(key) });
  return body.usage.map(({ used }) => used);
}

/** A model that says one token, and the rest only when told to. */
function pausedModel() {
  let resume = () => {};
  const resumed = new Promise<void>((resolve) => (resume = resolve));
  async function* model() {
    yield 'first';
    await resumed;
    yield* ['second', 'third'];
  }
  return { model, resume };
}

describe.for(STORES)('on %s', ([, open]) => {
  async function start(model?: Model) {
    const { time, store } = await open();
    const app = createApp(store, model);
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

  test('10,000 tokens a minute and a million a month, which is back on the first', async () => {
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
    const february = Date.UTC(2030, 1, 1);
    expect((await complete(api, small)).body.retry_after).toBe((february - time.now) / 1000);
    expect(await used(api)).toEqual([0, 0, 1_000_000]);
    time.now = february;
    expect((await complete(api, large)).status).toBe(200);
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
  expect(await example.tally(21, '/usage', { headers: signedIn('made-up') })).toEqual({ 401: 20, 429: 1 });
});
