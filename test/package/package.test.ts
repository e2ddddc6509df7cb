import {
  cpSync,
  existsSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, join } from 'node:path';
import { build } from 'esbuild';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { BUNDLED } from '../../scripts/build/manifest.js';
import { brokenLinksOf } from '../docs/links.js';
import { PAGES } from '../docs/pages.js';
import { accepts, eventually, freePort, startServer } from '../support/process.js';
import { startRedis } from '../support/redis.js';
import { copyCheckout, footprint, installInto, lendPeers, manifest, ROOT, run } from './install.js';
import { PUBLIC_NAMES } from './public-names.js';

const INSTALL_MS = 600_000;
const scratch = mkdtempSync(join(tmpdir(), 'headgate-package-'));
const checkout = join(scratch, 'checkout');
const tarball = join(scratch, `headgate-${manifest.version}.tgz`);
const tool = (name) => join(ROOT, 'node_modules/.bin', name);
const node = (cwd, ...args) => run(cwd, process.execPath, ...args);
const entries = Object.keys(manifest.exports)
  .filter((entry) => !entry.endsWith('.json'))
  .map((entry) => entry.replace('.', 'headgate'));
const JOB_DONE = { memory: [200, 200, 429], redis: [200, 200, 429], shared: true, degraded: false };

let redis;
beforeAll(async () => {
  redis = await startRedis();
  await copyCheckout(checkout);
  symlinkSync(join(ROOT, 'node_modules'), join(checkout, 'node_modules'));
  await run(checkout, 'npm', 'pack', '--pack-destination', scratch);
}, INSTALL_MS);

afterAll(async () => {
  await redis.stop();
  rmSync(scratch, { recursive: true, force: true });
});

describe.each([
  ['tarball', tarball],
  ['git', `git+file://${checkout}`],
])('installed from %s', (name, source) => {
  const app = join(scratch, name);
  beforeAll(async () => {
    await installInto(app, source);
    cpSync(join(import.meta.dirname, 'main-job.cjs'), join(app, 'main-job.cjs'));
  }, INSTALL_MS);

  test('it brings at most 8 packages and 6 MB', () => {
    const { packages, bytes } = footprint(app);
    expect(packages).toContain('node_modules/headgate');
    expect(packages.length, packages.join(' ')).toBeLessThanOrEqual(8);
    expect(bytes).toBeLessThanOrEqual(6_000_000);
  });

  test.each([
    ['module', "await import('headgate/policy')"],
    ['commonjs', "require('headgate/policy')"],
  ])('a program of type %s loads a policy with no other package', async (type, loading) => {
    writeFileSync(join(app, 'wrong.yaml'), 'rules:\n  - limit: 2/1m\n    shadow: 3\n');
    const program = `(${loading}).loadPolicy('wrong.yaml').catch((error) => console.log(error.message));`;
    expect(await node(app, `--input-type=${type}`, '-e', program)).toBe(
      'wrong.yaml:3:5: rules[0].shadow cannot be 3. Write true or false.\n',
    );
  });

  test('its command checks a policy and replays a log', async () => {
    writeFileSync(join(app, 'policy.yaml'), 'rules:\n  - name: api\n    limit: 2/1m\n');
    const line = '203.0.113.7 - - [02/Jan/2027:10:00:00 +0000] "GET /api HTTP/1.1" 200 5\n';
    writeFileSync(join(app, 'access.log'), line.repeat(3));
    const headgate = (...args) => run(app, join(app, 'node_modules/.bin/headgate'), ...args);
    expect(await headgate('--version')).toContain(manifest.version);
    expect(await headgate('check', '--policy', 'policy.yaml', '--redis', redis.url)).toContain('api');
    const report = await headgate('replay', '--policy', 'policy.yaml', '--json', '--html', 'out.html', 'access.log');
    expect(JSON.parse(report)).toMatchObject({ requests: 3, allowed: 2, refused: 1, skipped: 0 });
    expect(readFileSync(join(app, 'out.html'), 'utf8')).toContain('203.0.113.7');
  });

  test('its service decides on Redis and gives metrics, with neither ioredis nor prom-client installed', async () => {
    expect(readdirSync(join(app, 'node_modules')).filter((each) => /ioredis|prom-client/.test(each))).toEqual([]);
    writeFileSync(join(app, 'serve.yaml'), `name: serve-${name}\nrules:\n  - name: api\n    limit: 2/1m\n`);
    const [port, adminPort] = [await freePort(), await freePort()];
    const flags = ['--policy', 'serve.yaml', '--redis', redis.url, '--port', port, '--admin-port', adminPort];
    const command = join(app, 'node_modules/.bin/headgate');
    const server = await startServer(command, ['serve', ...flags.map(String)], port, { cwd: app });
    onTestFinished(() => server.stop());
    await eventually(() => accepts(adminPort));

    const body = JSON.stringify({ method: 'GET', path: '/', address: '203.0.113.7' });
    const check = async () => (await fetch(`http://127.0.0.1:${port}/v1/check`, { method: 'POST', body })).json();
    await eventually(async () => !(await check()).degraded);
    const scrape = async () => (await fetch(`http://127.0.0.1:${adminPort}/metrics`)).text();
    await expect.poll(scrape, { timeout: 20_000 }).toMatch(/^api_rate_limit_store_used_bytes{store="redis"} [1-9]/m);
    const metrics = await scrape();
    expect(metrics).toMatch(/^api_rate_limit_decisions_total.*degraded="false"} 1$/m);
    expect(metrics).toMatch(/^process_resident_memory_bytes [1-9]/m);
  });

  test('it limits an Express API, in memory and on Redis', async () => {
    lendPeers(app);
    expect(JSON.parse(await node(app, 'main-job.cjs', redis.url, name))).toEqual(JOB_DONE);
  });
});

describe('the tarball', () => {
  const app = join(scratch, 'tarball');
  const installed = join(app, 'node_modules/headgate');
  beforeAll(() => lendPeers(app));

  test("holds the manual, so that the README's links work", () => {
    expect(PAGES.filter((page) => !existsSync(join(installed, page)))).toEqual([]);
    expect(brokenLinksOf(join(installed, 'README.md'))).toEqual([]);
  });

  test('has the licence of each library that it bundles', () => {
    const licences = readFileSync(join(installed, 'dist/THIRD-PARTY-LICENSES.md'), 'utf8');
    // ioredis brings denque with it, and the live page has uplot.
    for (const name of [...BUNDLED, 'denque', 'uplot']) expect(licences).toContain(`## ${name} `);
    expect(licences).toContain(readFileSync(join(ROOT, 'node_modules/zod/LICENSE'), 'utf8').trim());
  });

  test.each(['', '/hono', '/fetch', '/cloudflare', '/client'])(
    "headgate%s needs none of Node's modules",
    async (entry) => {
      const stdin = { contents: `export * from 'headgate${entry}';`, resolveDir: app };
      const { metafile } = await build({ stdin, bundle: true, write: false, metafile: true, external: ['node:*'] });
      const imports = Object.values(metafile.inputs).flatMap((input) => input.imports);
      expect(imports.filter(({ path }) => path.startsWith('node:'))).toEqual([]);
    },
  );

  test('passes publint and @arethetypeswrong/cli', async () => {
    expect(await run(scratch, tool('publint'), 'run', '--strict', tarball)).not.toMatch(/Errors|Warnings/);
    expect(await run(scratch, tool('attw'), tarball)).toContain('No problems found');
  });

  test.each([
    ['import', 'module', 'await import(entry)'],
    ['require', 'commonjs', 'require(entry)'],
  ])('every entry point gives its public names and no others by %s', async (_, type, loading) => {
    const program = `
      const names = {};
      for (const entry of ${JSON.stringify(entries)}) names[entry] = Object.keys(${loading}).sort();
      console.log(JSON.stringify(names));`;
    expect(JSON.parse(await node(app, `--input-type=${type}`, '-e', program))).toEqual(PUBLIC_NAMES);
  });

  test('internal files cannot be imported', async () => {
    await expect(node(app, '-e', "require('headgate/dist/cjs/index.js')")).rejects.toThrow('not defined by "exports"');
  });

  test('its types hold for ES module and CommonJS programs', async () => {
    const program = `
      ${entries.map((entry, index) => `export * as entry${index} from '${entry}';`).join('\n')}
      import { createLimiter } from 'headgate';
      import { rateLimit } from 'headgate/express';
      export const left: number = createLimiter({ limit: '1/s' }).consumeSync('a').remaining;
      rateLimit({ limit: '1/s', key: (req) => req.hostname });
      // @ts-expect-error: the request is typed
      rateLimit({ limit: '1/s', key: (req) => req.noSuchField });
      // @ts-expect-error: a limit is required
      createLimiter({});`.replace(
      /export \* as \w+ from 'headgate\/express-rate-limit';/,
      "export { RedisStore } from 'headgate/express-rate-limit';",
    );
    for (const file of ['program.mts', 'program.cts']) writeFileSync(join(app, file), program);
    const options = ['--noEmit', '--strict', '--skipLibCheck', '--module', 'nodenext', '--types', 'node'];
    expect(await run(app, tool('tsc'), ...options, 'program.mts', 'program.cts')).toBe('');
  });

  test('it does its job from a minified bundle, far from node_modules', async () => {
    const outfile = join(scratch, 'bundle.cjs');
    await build({ entryPoints: [join(app, 'main-job.cjs')], outfile, bundle: true, minify: true, platform: 'node' });
    expect(JSON.parse(await node(scratch, outfile, redis.url, 'bundle'))).toEqual(JOB_DONE);
  });

  test.each(['esm', 'cjs'])('every entry point loads from an %s bundle', async (format) => {
    const outfile = join(app, `all.${format === 'esm' ? 'mjs' : 'cjs'}`);
    const contents = `
      ${entries.map((entry, index) => `import * as entry${index} from '${entry}';`).join('\n')}
      console.log(JSON.stringify([${entries.map((_, index) => `entry${index}`)}].map((entry) => Object.keys(entry).sort())));`;
    // What any ES module bundle with CommonJS packages in it needs.
    const js =
      format === 'esm'
        ? "import { createRequire } from 'node:module'; const require = createRequire(import.meta.url);"
        : '';
    const external = Object.keys(manifest.peerDependencies);
    await build({
      stdin: { contents, resolveDir: app },
      outfile,
      format,
      external,
      banner: { js },
      bundle: true,
      platform: 'node',
    });
    expect(JSON.parse(await node(app, outfile))).toEqual(entries.map((entry) => PUBLIC_NAMES[entry]));
  });

  test('the limiter and the adapters load none of the libraries of the command or of policy files', async () => {
    const light = ['', '/redis', '/express', '/fastify', '/hono', '/koa', '/node', '/fetch', '/express-rate-limit'];
    const program = `
      for (const entry of ${JSON.stringify(light)}) require('headgate' + entry);
      console.log(JSON.stringify(Object.keys(require.cache).filter((file) => file.includes('/libraries/'))));`;
    const libraries = JSON.parse(await node(app, '-e', program)).map((file) => basename(file));
    expect(libraries).toEqual(['noble-hashes.js']);
  });
});
