// Runs workers in workerd, Cloudflare's own runtime.
import { existsSync, mkdtempSync, rmSync } from 'node:fs';
import { request } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';
import { Miniflare } from 'miniflare';

/** The earliest date that the manual allows. */
const COMPATIBILITY_DATE = '2025-09-01';

/** A worker's code with all that it imports, as wrangler bundles it. `headgate` is the built package. */
export async function bundle(contents) {
  const { outputFiles } = await build({
    stdin: { contents, loader: 'ts', resolveDir: fileURLToPath(new URL('.', import.meta.url)) },
    bundle: true,
    write: false,
    format: 'esm',
    conditions: ['workerd', 'worker', 'browser'],
    external: ['cloudflare:*'],
  });
  return outputFiles[0].text;
}

/** Starts workers, given by their miniflare options. `output()` is all that they and the runtime have logged. */
export async function startWorkers(...workers) {
  let output = '';
  // An object waits for the disk after each write, so its files are kept in memory where the system allows.
  const folder = mkdtempSync(join(existsSync('/dev/shm') ? '/dev/shm' : tmpdir(), 'headgate-objects-'));
  const miniflare = new Miniflare({
    // Without this, miniflare downloads a file from Cloudflare.
    cf: false,
    durableObjectsPersist: folder,
    host: '127.0.0.1',
    handleRuntimeStdio(...streams) {
      for (const stream of streams) stream.on('data', (chunk) => (output += chunk));
    },
    workers: workers.map(({ script, ...worker }) => ({
      modules: [{ type: 'ESModule', path: 'worker.js', contents: script }],
      compatibilityDate: COMPATIBILITY_DATE,
      unsafeDirectSockets: [{ host: '127.0.0.1' }],
      ...worker,
    })),
  });
  await miniflare.ready;
  const urls = await Promise.all(workers.map(({ name }) => miniflare.unsafeGetDirectURL(name)));
  const stop = () => miniflare.dispose().finally(() => rmSync(folder, { recursive: true }));
  return { urls: urls.map(({ origin }) => origin), output: () => output, stop };
}

const RELAY = `
  export { RateLimitObject } from '../../src/stores/cloudflare/index.js';
  export default {
    fetch: (request, env) => env.LIMITS.getByName(new URL(request.url).searchParams.get('name')).fetch(request),
  };`;

/** As much of `fetch` as the store uses. Node's own is slower, and the suite makes tens of thousands of calls. */
function send(url, { body, ...options }) {
  return new Promise((resolve, reject) => {
    const onResponse = (response) =>
      resolve({ headers: new Map(Object.entries(response.headers)), text: () => text(response) });
    request(url, options, onResponse).on('error', reject).end(body);
  });
}

/** Real objects, and a namespace through which a store in this process reaches them. */
export async function startObjects() {
  const durableObjects = { LIMITS: { className: 'RateLimitObject', useSQLite: true } };
  const { urls, stop } = await startWorkers({ name: 'relay', script: await bundle(RELAY), durableObjects });
  const namespace = {
    idFromName: encodeURIComponent,
    get: (id) => ({ fetch: (url, init) => send(`${urls[0]}${new URL(url).pathname}?name=${id}`, init) }),
  };
  return { namespace, stop };
}
