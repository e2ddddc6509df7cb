import { eventually, freePort } from '../test/support/process.js';
import { infoField, type RedisServer } from '../test/support/redis.js';
import type { ProxiedPrimary, Topology } from '../test/support/topologies.js';

/** Something that goes wrong with one primary. One with no `end` is over at once. */
export interface Fault {
  name: string;
  begin(primary: ProxiedPrimary): unknown;
  end?(primary: ProxiedPrimary): unknown;
}

/** With these options a killed Redis has written all that it answered, so the ledger can be exact. */
export const KEEP_DATA = ['--appendonly', 'yes', '--appendfsync', 'no'];

const EVERYWHERE: Fault[] = [
  { name: 'frozen', begin: ({ server }) => server.freeze(), end: ({ server }) => server.thaw() },
  { name: 'replies lost', begin: ({ proxy }) => proxy.loseReplies(), end: ({ proxy }) => proxy.cut() },
  { name: 'connections cut', begin: ({ proxy }) => proxy.cut() },
  { name: 'scripts flushed', begin: ({ server }) => server.call('SCRIPT', 'FLUSH') },
  {
    name: 'out of memory',
    begin: ({ server }) => server.call('CONFIG', 'SET', 'maxmemory', 1),
    end: ({ server }) => server.call('CONFIG', 'SET', 'maxmemory', 0),
  },
];

const ON_ONE_SERVER: Fault[] = [
  { name: 'killed', begin: ({ server }) => server.kill(), end: ({ server }) => restart(server) },
  {
    name: 'demoted',
    begin: async ({ server }) => server.call('REPLICAOF', '127.0.0.1', await freePort()),
    end: ({ server }) => server.call('REPLICAOF', 'NO', 'ONE'),
  },
];

async function restart(server: RedisServer): Promise<void> {
  await server.restart();
  await eventually(async () => (await infoField(server, 'loading')) === '0');
}

/** The faults after which a topology still has all its data. A failover is left out, since it can lose writes. */
export function faultsOn(topology: Topology): Fault[] {
  return topology === 'single' ? [...EVERYWHERE, ...ON_ONE_SERVER] : EVERYWHERE;
}
