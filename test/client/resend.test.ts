import { once } from 'node:events';
import { createServer } from 'node:http';
import { Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { createFetch } from '../../src/client/index.js';

// /<status>/<id> answers with that status once, and then with 200. /303/<id> leads to /429/<id>.
const received = new Map();
const server = createServer(async (request, response) => {
  const [, status, id] = request.url.split('/');
  const seen = received.get(request.url) ?? [];
  received.set(request.url, [...seen, `${request.headers['x-note'] ?? ''}${await text(request)}`]);
  if (status === '303') response.writeHead(303, { Location: `/429/${id}` }).end();
  else response.writeHead(seen.length === 0 ? Number(status) : 200).end();
});
beforeAll(() => once(server.listen(0, '127.0.0.1'), 'listening'));
afterAll(() => server.close());

let ids = 0;

async function send(status, call) {
  const path = `/${status}/${ids++}`;
  const response = await call(createFetch({ backoff: '1ms' }), `http://127.0.0.1:${server.address().port}${path}`);
  return { status: response.status, bodies: received.get(path) };
}

function form() {
  const data = new FormData();
  data.set('file', new Blob(['hello']), 'hello.txt');
  return data;
}

const REPLAYABLE = {
  'a string': () => 'hello',
  'a Blob': () => new Blob(['hello']),
  'a Buffer': () => Buffer.from('hello'),
  'an ArrayBuffer': () => new TextEncoder().encode('hello').buffer,
  URLSearchParams: () => new URLSearchParams({ say: 'hello' }),
  FormData: form,
};
const STREAMS = {
  'a web stream': () => new Blob(['hello']).stream(),
  'a Node stream': () => Readable.from([Buffer.from('hello')]),
};
const WAYS = {
  'as an option': (init) => (fetch, url) => fetch(url, init),
  'in a Request': (init) => (fetch, url) => fetch(new Request(url, init)),
};
const hello = expect.stringContaining('hello');

for (const [way, calling] of Object.entries(WAYS)) {
  test.each(Object.entries(REPLAYABLE))(`%s ${way} is sent again whole`, async (_, body) => {
    expect(await send(429, calling({ method: 'POST', body: body() }))).toEqual({ status: 200, bodies: [hello, hello] });
  });

  test.each(Object.entries(STREAMS))(`%s ${way} is sent once`, async (_, body) => {
    const init = { method: 'PUT', body: body(), duplex: 'half' };
    expect(await send(429, calling(init))).toEqual({ status: 429, bodies: ['hello'] });
  });

  test.each([
    [503, { method: 'POST' }, 1],
    [503, { method: 'PATCH' }, 1],
    [503, { method: 'POST', headers: { 'Idempotency-Key': 'k' } }, 2],
    [503, { method: 'put' }, 2],
    [503, { method: 'DELETE' }, 2],
    [303, { method: 'POST' }, 1],
    [303, { method: 'GET' }, 2],
  ])(`after a %i, %j ${way} has been sent %i times`, async (status, init, count) => {
    expect((await send(status, calling(init))).bodies).toHaveLength(count);
  });
}

test('arguments may be changed as soon as the call has been made', async () => {
  const sent = await send(429, (fetch, href) => {
    const [url, init] = [new URL(href), { method: 'PUT', headers: { 'x-note': 'oh,' }, body: Buffer.from('hello') }];
    const calling = fetch(url, init);
    url.pathname = '/500/elsewhere';
    init.headers['x-note'] = 'changed';
    init.body.fill(0);
    return calling;
  });
  expect(sent).toEqual({ status: 200, bodies: ['oh,hello', 'oh,hello'] });
});

test('it can replace the global fetch', async () => {
  const original = globalThis.fetch;
  globalThis.fetch = createFetch({ backoff: '1ms' });
  try {
    expect((await send(503, (_, url) => fetch(url))).status).toBe(200);
  } finally {
    globalThis.fetch = original;
  }
});
