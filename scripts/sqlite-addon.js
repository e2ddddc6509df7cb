// Compiles better-sqlite3's native addon, which is missing because dependencies are installed without their scripts.
// That takes a few minutes, so the result is kept in the user's cache folder, where it outlives `npm ci`.
import { execSync } from 'node:child_process';
import { cpSync, existsSync, readFileSync, renameSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';

const PACKAGE = 'node_modules/better-sqlite3';
const ADDON = `${PACKAGE}/build/Release/better_sqlite3.node`;

const { version } = JSON.parse(readFileSync(`${PACKAGE}/package.json`, 'utf8'));
const build = ['better-sqlite3', version, process.versions.modules, process.platform, process.arch].join('-');
const cached = join(process.env.XDG_CACHE_HOME ?? join(homedir(), '.cache'), 'headgate', `${build}.node`);

/** Copies a file in such a way that no other process sees half of it. */
function copy(from, to) {
  cpSync(from, `${to}.${process.pid}`);
  renameSync(`${to}.${process.pid}`, to);
}

if (existsSync(cached)) {
  copy(cached, ADDON);
} else {
  console.log('Compiling better-sqlite3 for the tests. This happens once, and needs Python, make and a C++ compiler…');
  execSync('npm run build-release', {
    cwd: PACKAGE,
    env: { ...process.env, JOBS: 'max' },
    stdio: ['ignore', 'ignore', 'inherit'],
  });
  copy(ADDON, cached);
}
