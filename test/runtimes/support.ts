import { cpSync, mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { onTestFinished } from 'vitest';
import { blocksIn, scratchFolder } from '../docs/pages.js';
import { send } from '../service/support.js';
import { freePort, startServer } from '../support/process.js';

/** For each runtime: the variable that .ci/runtimes puts its path in, and the arguments that run a script. */
const RUNTIMES = {
  bun: ['BUN', '--no-install'],
  deno: ['DENO', 'run', '--allow-net', '--allow-env', '--allow-read', '--allow-sys', '--no-remote'],
  node24: ['NODE_24'],
};

/** Keeps the programs from calling their makers. */
export const OFFLINE = { DO_NOT_TRACK: '1', DENO_NO_UPDATE_CHECK: '1', NEXT_TELEMETRY_DISABLED: '1' };

/** Puts the build in a project's node_modules. The project must be inside the checkout, whose packages it then sees. */
export function addHeadgate(project) {
  const target = join(project, 'node_modules/headgate');
  rmSync(target, { recursive: true, force: true });
  for (const name of ['dist', 'package.json']) cpSync(name, join(target, name), { recursive: true });
}

export function writeFiles(folder, files) {
  for (const [name, text] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), text);
  }
}

/** The program and arguments that run `code` as a module on a runtime, in a project that has Headgate installed. */
export function commandFor(runtime, code) {
  const [variable, ...args] = RUNTIMES[runtime];
  if (!process.env[variable]) throw new Error(`${variable} is not set. Run this test with .ci/runtimes.`);
  const project = resolve(scratchFolder());
  addHeadgate(project);
  writeFiles(project, { 'package.json': '{ "type": "module" }', 'main.js': code });
  return [process.env[variable], [...args, join(project, 'main.js')]];
}

/** Runs a server on a runtime for one test, and gives its URL. `codeFor` gives its source, from a free port. */
export async function serveOn(runtime, codeFor) {
  const port = await freePort();
  const server = await startServer(...commandFor(runtime, codeFor(port)), port, { env: OFFLINE });
  onTestFinished(() => server.stop());
  return `http://127.0.0.1:${port}`;
}

/** The one code block of the manual that contains `text`. */
export function fromManual(text) {
  const blocks = blocksIn('js', 'ts', 'php').filter(({ code }) => code.includes(text));
  if (blocks.length !== 1) throw new Error(`${blocks.length} code blocks of the manual contain ${text}`);
  return blocks[0].code;
}

/** Sends `count` requests in turn, and gives their statuses. `optionsFor` gives each one's options, from its index. */
export async function statusesOf(url, count, optionsFor = () => ({})) {
  const statuses = [];
  while (statuses.length < count) statuses.push((await send(url, optionsFor(statuses.length))).status);
  return statuses;
}

/** The statuses of `count` allowed requests and then a refused one. */
export const refusedAfter = (count) => [...Array(count).fill(200), 429];

/** Options for a request that claims to come from a new address. */
export const forged = (index) => ({ headers: { 'X-Forwarded-For': `198.51.100.${index}` } });
