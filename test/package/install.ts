import { execFile } from 'node:child_process';
import { cpSync, existsSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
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
export function lend(dir, name) {
  const link = join(dir, 'node_modules', name);
  mkdirSync(dirname(link), { recursive: true });
  if (!existsSync(link)) symlinkSync(join(ROOT, 'node_modules', name), link);
}

/** A new project at `dir` that has installed `source`, and has the frameworks that an application would bring. */
export async function installInto(dir, source) {
  mkdirSync(dir);
  writeFileSync(join(dir, 'package.json'), '{ "private": true }');
  await run(dir, 'npm', 'install', '--prefer-offline', '--no-audit', '--no-fund', source);
  for (const name of [...Object.keys(manifest.peerDependencies), '@types/express', '@types/koa', '@types/node']) {
    lend(dir, name);
  }
}
