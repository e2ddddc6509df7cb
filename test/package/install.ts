import { execFile } from 'node:child_process';
import {
  cpSync,
  existsSync,
  lstatSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { promisify } from 'node:util';

export const ROOT = resolve(import.meta.dirname, '../..');
export const manifest = JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8'));

export async function run(cwd, command, ...args) {
  try {
    return (await promisify(execFile)(command, args, { cwd, maxBuffer: 2 ** 26 })).stdout;
  } catch (error) {
    throw new Error(`${command} ${args.join(' ')} failed:\n${error.stdout}${error.stderr}`);
  }
}

/** A git repository at `dir` with the checkout's files as they are now, and nothing built or installed. */
export async function copyCheckout(dir) {
  const files = await run(ROOT, 'git', 'ls-files', '--cached', '--others', '--exclude-standard', '-z');
  for (const file of files.split('\0').filter((each) => each !== '' && existsSync(join(ROOT, each)))) {
    cpSync(join(ROOT, file), join(dir, file));
  }
  await run(dir, 'git', 'init', '--quiet');
  await run(dir, 'git', 'add', '.');
  await run(dir, 'git', '-c', 'user.name=test', '-c', 'user.email=test@example.com', 'commit', '--quiet', '-m', 'Copy');
}

/** Lends `dir` one of the checkout's installed packages. */
function lend(dir, name) {
  const link = join(dir, 'node_modules', name);
  mkdirSync(dirname(link), { recursive: true });
  if (!existsSync(link)) symlinkSync(join(ROOT, 'node_modules', name), link);
}

/** A new project at `dir` that has installed `source` and nothing else. */
export async function installInto(dir, source) {
  mkdirSync(dir);
  writeFileSync(join(dir, 'package.json'), '{ "private": true }');
  // From git, npm installs the development packages too. It may compile SQLite, which is quick without optimisation.
  const quickly = ['CFLAGS=-O0', 'CXXFLAGS=-O0'];
  await run(dir, 'env', ...quickly, 'npm', 'install', '--prefer-offline', '--no-audit', '--no-fund', source);
}

/** Gives the project at `dir` the frameworks, clients and types that an application would bring. */
export function lendPeers(dir) {
  const types = Object.keys(manifest.devDependencies).filter((name) => name.startsWith('@types/'));
  for (const name of [...Object.keys(manifest.peerDependencies), 'ioredis', ...types]) lend(dir, name);
}

/** The packages in the project at `dir`, and the room that they take on a disk with blocks of 4,096 bytes. */
export function footprint(dir) {
  const modules = join(dir, 'node_modules');
  const { packages } = JSON.parse(readFileSync(join(modules, '.package-lock.json'), 'utf8'));
  const sizes = readdirSync(modules, { recursive: true }).map((path) => lstatSync(join(modules, path)).size);
  return {
    packages: Object.keys(packages),
    bytes: sizes.reduce((sum, size) => sum + Math.ceil(size / 4096) * 4096, 0),
  };
}
