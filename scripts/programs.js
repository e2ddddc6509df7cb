// Installs the programs that the tests start, through the system's package manager.
import { spawnSync } from 'node:child_process';

/** Each program's package, by package manager. */
const PROGRAMS = {
  'redis-server': { apt: 'redis-server', brew: 'redis' },
  nginx: { apt: 'nginx-light', brew: 'nginx' },
  caddy: { apt: 'caddy', brew: 'caddy' },
  prometheus: { apt: 'prometheus', brew: 'prometheus' },
  promtool: { apt: 'prometheus', brew: 'prometheus' },
  chromium: { apt: 'chromium', brew: 'chromium' },
};

const env = { ...process.env, PATH: `${process.env.PATH}:/usr/sbin`, DEBIAN_FRONTEND: 'noninteractive' };
const succeeds = (command, stdio = 'ignore') => spawnSync(command, { shell: true, stdio, env }).status === 0;
const has = (program) => succeeds(`command -v ${program}`);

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

const missing = Object.keys(PROGRAMS).filter((program) => !has(program));
if (missing.length > 0) {
  const command = installCommand(missing);
  const byHand = `The tests need ${missing.join(', ')}. Run:\n\n  ${command}\n`;
  if (command.startsWith('sudo') && !succeeds('sudo -n true')) stop(byHand);
  console.log(`Installing ${missing.join(', ')} for the tests: ${command}`);
  if (!succeeds(command, 'inherit')) stop(byHand);
}
