import { cpSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { build } from 'esbuild';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { startRedis } from '../support/redis.js';
import { copyCheckout, installInto, manifest, ROOT, run } from './install.js';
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

  test('it limits an Express API, in memory and on Redis', async () => {
    expect(JSON.parse(await node(app, 'main-job.cjs', redis.url, name))).toEqual(JOB_DONE);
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
});

describe('the tarball', () => {
  const app = join(scratch, 'tarball');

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
    await expect(node(app, '-e', "require('headgate/dist/cjs/limiter/limiter.js')")).rejects.toThrow(
      'not defined by "exports"',
    );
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
      format === 'esm' ? "import { createRequire as r } from 'node:module'; const require = r(import.meta.url);" : '';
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

  test('the limiter and the adapters load none of the libraries of the command', async () => {
    const light = ['', '/redis', '/express', '/fastify', '/hono', '/koa', '/node', '/fetch', '/express-rate-limit'];
    const program = `
      for (const entry of ${JSON.stringify(light)}) require('headgate' + entry);
      const names = Object.keys(require.cache).map((file) => /.*node_modules.((?:@[^/]+.)?[^/]+)/.exec(file)[1]);
      console.log(JSON.stringify([...new Set(names)].sort()));`;
    expect(JSON.parse(await node(app, '-e', program))).toEqual([
      '@noble/hashes',
      'fastify-plugin',
      'headgate',
      'hono',
      'ipaddr.js',
      'ms',
    ]);
  });
});
