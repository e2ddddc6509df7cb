import { startCluster } from './cluster.js';
import { eventually } from './process.js';
import { startProxy, type TcpProxy } from './proxy.js';
import { type RedisServer, startRedis } from './redis.js';

export const TOPOLOGIES = ['single', 'sentinel', 'cluster'] as const;
export type Topology = (typeof TOPOLOGIES)[number];

/** A primary, and the proxy through which all clients reach it. */
export interface ProxiedPrimary {
  server: RedisServer;
  proxy: TcpProxy;
}

/** The name under which the Sentinel knows its primary. */
export const PRIMARY_NAME = 'main';

/** Starts Redis in one of its topologies, with a proxy before each primary. `port` is where a client starts. */
export async function startBehindProxies(topology: Topology, args: string[] = []) {
  const servers =
    topology === 'cluster' ? (await startCluster({ primaries: 2, args })).primaries : [await startRedis({ args })];
  const primaries: ProxiedPrimary[] = [];
  for (const server of servers) primaries.push({ server, proxy: await startProxy(server.port) });
  const [{ proxy: first }] = primaries;
  if (topology === 'cluster') await announceProxies(primaries);
  const config = `sentinel monitor ${PRIMARY_NAME} 127.0.0.1 ${first.port} 1`;
  const sentinel = topology === 'sentinel' ? await startRedis({ args: ['--sentinel'], config }) : undefined;
  return {
    primaries,
    port: (sentinel ?? first).port,
    async stop() {
      await Promise.all([sentinel?.stop(), ...primaries.flatMap(({ server, proxy }) => [server.stop(), proxy.stop()])]);
    },
  };
}

/** Has each node of a Cluster give its proxy's port as its own. */
async function announceProxies(primaries: ProxiedPrimary[]) {
  for (const { server, proxy } of primaries) await server.call('CONFIG', 'SET', 'cluster-announce-port', proxy.port);
  for (const { server } of primaries) {
    await eventually(async () => {
      const slots = (await server.call('CLUSTER', 'SLOTS')) as [number, number, [string, number]][];
      return slots.every(([, , [, port]]) => primaries.some(({ proxy }) => proxy.port === port));
    });
  }
}
