// Installs the programs that the tests start, through the system's package manager. On a terminal it asks first.
// Usage: node scripts/programs.js [TIER...]. With no tier, it covers all of them.
import { spawnSync } from 'node:child_process';
import { createInterface } from 'node:readline/promises';
import { TIERS } from './tiers.js';

/** Each program's package, by package manager. */
const PROGRAMS = {
  'redis-server': { apt: 'redis-server', brew: 'redis' },
  nginx: { apt: 'nginx-light', brew: 'nginx' },
  caddy: { apt: 'caddy', brew: 'caddy' },
  prometheus: { apt: 'prometheus', brew: 'prometheus' },
  promtool: { apt: 'prometheus', brew: 'prometheus' },
  initdb: { apt: 'postgresql', brew: 'postgresql' },
  pgbouncer: { apt: 'pgbouncer', brew: 'pgbouncer' },
  chromium: { apt: 'chromium', brew: 'chromium' },
};

const env = { ...process.env, PATH: `${process.env.PATH}:/usr/sbin`, DEBIAN_FRONTEND: 'noninteractive' };
const succeeds = (command, stdio = 'ignore') => spawnSync(command, { shell: true, stdio, env }).status === 0;
// Debian keeps Postgres's programs out of the PATH.
const has = (program) => succeeds(`command -v ${program} || ls /usr/lib/postgresql/*/bin/${program}`);

function stop(message) {
  console.error(message);
  process.exit(1);
}

function installCommand(missing) {
  const packages = (manager) => [...new Set(missing.map((program) => PROGRAMS[program][manager]))].join(' ');
  if (has('apt-get')) {
    const sudo = process.getuid() === 0 ? '' : 'sudo ';
    return `${sudo}apt-get update -qq && ${sudo}apt-get install -y -qq --no-install-recommends ${packages('apt')}`;
  }
  if (has('brew')) return `brew install ${packages('brew')}`;
  return stop(`The tests need ${missing.join(', ')} on the PATH. Install them and run this again.`);
}

async function agrees(question) {
  const terminal = createInterface({ input: process.stdin, output: process.stdout });
  // Ctrl+D rejects the question, and means no.
  const answer = await terminal.question(`${question} [y/N] `).catch(() => '');
  terminal.close();
  return /^y(es)?$/i.test(answer.trim());
}

const tiers = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(TIERS);
const unknown = tiers.find((tier) => !Object.hasOwn(TIERS, tier));
if (unknown) stop(`There is no tier "${unknown}". The tiers are ${Object.keys(TIERS).join(', ')}.`);

const needed = new Set(tiers.flatMap((tier) => TIERS[tier].programs));
if (needed.delete('better-sqlite3')) await import('./sqlite-addon.js');

const missing = [...needed].filter((program) => !has(program));
if (missing.length > 0) {
  const command = installCommand(missing);
  const byHand = `The tests need ${missing.join(', ')}. Run:\n\n  ${command}\n`;
  const mayInstall = process.stdin.isTTY
    ? await agrees(`The tests need ${missing.join(', ')}. This command installs them:\n\n  ${command}\n\nRun it?`)
    : !command.startsWith('sudo') || succeeds('sudo -n true');
  if (!mayInstall) stop(byHand);
  console.log(`Installing ${missing.join(', ')} for the tests: ${command}`);
  if (!succeeds(command, 'inherit')) stop(byHand);
}
