import { cpSync, rmSync } from 'node:fs';
import { dirname, join, posix, resolve } from 'node:path';
import { afterAll, beforeAll, beforeEach, describe, expect, test } from 'vitest';
import { execute } from '../command/command.js';
import { send } from '../service/support.js';
import { freePort, startServer } from '../support/process.js';
import { startRedis } from '../support/redis.js';
import { addHeadgate, forged, fromManual, OFFLINE, refusedAfter, statusesOf, writeFiles } from './support.js';

/** It is kept between runs, so that Next.js is installed once. */
const PROJECT = resolve('.cache/next');
const NEXT = join(PROJECT, 'node_modules/next/dist/bin/next');

/** The manual's example for a file, with the `store` that the manual takes for granted. */
function example(file) {
  const store = `./${posix.relative(dirname(file), 'store')}`;
  return [file, `${fromManual(`// ${file}\n`)}\nimport { store } from '${store}';\n`];
}

async function run(program, args) {
  const { code, stdout, stderr } = await execute(program, args, { env: OFFLINE });
  expect(code, stdout + stderr).toBe(0);
  return stdout + stderr;
}

let redis;
let buildOutput;
beforeAll(async () => {
  redis = await startRedis();
  rmSync(join(PROJECT, 'app'), { recursive: true, force: true });
  cpSync('test/runtimes/next', PROJECT, { recursive: true });
  await run('npm', ['install', '--prefix', PROJECT, '--ignore-scripts', '--no-audit', '--no-fund']);
  addHeadgate(PROJECT);
  const files = ['app/api/items/[id]/route.ts', 'proxy.ts', 'app/contact/actions.js'];
  writeFiles(PROJECT, Object.fromEntries(files.map(example)));
  buildOutput = await run(process.execPath, [NEXT, 'build', PROJECT]);
}, 600_000);
afterAll(() => redis.stop());

/** Starts the built application for the tests of one `describe`. */
function serverWith(argsFor) {
  const app = { url: '' };
  beforeAll(async () => {
    const port = await freePort();
    const env = { ...OFFLINE, NODE_ENV: 'production', REDIS_URL: redis.url };
    const server = await startServer(process.execPath, argsFor(port), port, { cwd: PROJECT, env });
    app.url = `http://127.0.0.1:${port}`;
    return () => server.stop();
  });
  return app;
}

/** Submits the contact form as a browser without JavaScript does, and gives what the page then says. */
async function submit(url, options) {
  const { text } = await send(`${url}/contact`, options);
  const form = new FormData();
  for (const [, name, value = ''] of text.matchAll(/<input type="hidden" name="(.*?)"(?: value="(.*?)")?\/>/g)) {
    form.append(name, value.replaceAll('&quot;', '"'));
  }
  const encoded = new Response(form);
  const headers = { ...options.headers, Origin: url, 'Content-Type': encoded.headers.get('content-type') };
  const answer = await send(`${url}/contact`, { ...options, headers, body: await encoded.text() });
  return /<output>(.*?)<\/output>/.exec(answer.text)?.[1];
}

async function submitSixTimes(url, optionsFor) {
  const answers = [];
  while (answers.length < 6) answers.push(await submit(url, optionsFor(answers.length)));
  return answers;
}

const FIVE_SENT = [...Array(5).fill('Sent'), expect.stringMatching(/^Try again in \d+ minutes\.$/)];

test('the examples build and type-check without a warning', () => {
  expect(buildOutput).toMatch(/TypeScript/);
  // Where CI is set, Next.js also warns that the machine has no build cache.
  expect(buildOutput.replace('⚠ No build cache found', '')).not.toMatch(/warning|⚠/i);
});

describe('`next start` behind a proxy', () => {
  const app = serverWith((port) => [NEXT, 'start', '--hostname', '127.0.0.1', '--port', String(port)]);
  let client = 0;
  beforeEach(() => void client++);
  /** What a proxy sends on: the client's own claim, then its true address. */
  const proxied = (index) => ({ headers: { 'X-Forwarded-For': `198.51.100.${index % 256}, 203.0.113.${client}` } });

  test('the route handler is limited, and gets its parameters and the decision', async () => {
    const url = `${app.url}/api/items/7`;
    const { json, headers } = await send(url, proxied(0));
    expect([json, headers['x-ratelimit-remaining']]).toEqual([{ id: '7', left: 99 }, '99']);
    expect(await statusesOf(url, 100, proxied)).toEqual(refusedAfter(99));
  });

  test('the proxy file limits pages', async () => {
    const url = `${app.url}/contact`;
    const { text, headers } = await send(url, proxied(0));
    expect([text, headers['x-ratelimit-remaining']]).toEqual([expect.stringContaining('<form'), '299']);
    expect(await statusesOf(url, 300, proxied)).toEqual(refusedAfter(299));
  });

  test('the server action is limited', async () => {
    expect(await submitSixTimes(app.url, proxied)).toEqual(FIVE_SENT);
  });

  test('without the proxy a client picks its address, as the manual warns', async () => {
    for (const index of [1, 2]) expect((await send(`${app.url}/api/items/7`, forged(index))).json.left).toBe(99);
  });
});

describe("the manual's server, with no proxy", () => {
  const app = serverWith((port) => {
    const code = fromManual('// server.js\n').replace('listen(3000)', `listen(${port}, '127.0.0.1')`);
    writeFiles(PROJECT, { 'server.js': code });
    return ['server.js'];
  });

  test('a client cannot pick its address', async () => {
    expect(await statusesOf(`${app.url}/api/items/7`, 101, forged)).toEqual(refusedAfter(100));
    expect((await send(`${app.url}/api/items/7`, { localAddress: '127.0.0.2' })).json.left).toBe(99);
    expect(await submitSixTimes(app.url, forged)).toEqual(FIVE_SENT);
    expect((await send(`${app.url}/contact`, forged(200))).headers['x-ratelimit-remaining']).toBe('287');
  });
});
