// The tiers of the tests. A file named `x.unit.test.ts`, `x.redis.test.ts` and so on is in that tier.
// Any other file is in the tiers that list its folder, or in `system` if none does.

/** For each tier: its folders under test/, the programs that it starts, and its environment. */
export const TIERS = {
  // Needs no server and no build.
  unit: {
    folders: ['common', 'limits', 'memory', 'policy', 'remote', 'stores'],
    programs: [],
    env: { STORES: 'memory' },
  },
  redis: {
    folders: ['limiter', 'redis', 'stores'],
    programs: ['redis-server'],
    env: { STORES: 'redis' },
  },
  sql: {
    folders: ['sql', 'stores'],
    programs: ['initdb', 'pgbouncer', 'better-sqlite3'],
    env: { STORES: 'postgres,sqlite' },
  },
  // Runs workerd, which npm installs with miniflare.
  workers: {
    folders: ['cloudflare', 'stores'],
    programs: [],
    env: { STORES: 'cloudflare' },
  },
  // Runs the built package, and real frameworks, gateways and browsers.
  system: {
    folders: [],
    programs: ['redis-server', 'initdb', 'nginx', 'caddy', 'prometheus', 'promtool', 'chromium'],
    env: { STORES: 'memory,redis' },
  },
};

/** The names of the tiers that run a test file, given its path under test/. */
export function tiersOf(file) {
  const names = Object.keys(TIERS);
  const named = names.find((name) => file.endsWith(`.${name}.test.ts`));
  if (named) return [named];
  const [folder] = file.split(/[\\/]/);
  const listing = names.filter((name) => TIERS[name].folders.includes(folder));
  return listing.length > 0 ? listing : ['system'];
}
