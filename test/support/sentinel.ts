import { eventually } from './process.js';
import { infoField, startRedis } from './redis.js';

/** Starts a primary, its replica, and a Sentinel that fails over after a second without the primary. */
export async function startSentinel() {
  const name = 'main';
  const args = ['--repl-diskless-sync-delay', 0];
  const primary = await startRedis({ args });
  const replica = await startRedis({ args: [...args, '--replicaof', '127.0.0.1', primary.port] });
  await eventually(async () => (await infoField(replica, 'master_link_status')) === 'up');

  const config = `
    sentinel monitor ${name} 127.0.0.1 ${primary.port} 1
    sentinel down-after-milliseconds ${name} 1000
    sentinel failover-timeout ${name} 2000`;
  const sentinel = await startRedis({ args: ['--sentinel'], config });
  await eventually(async () => /master-link-status,ok/.test(String(await sentinel.call('SENTINEL', 'REPLICAS', name))));

  return {
    name,
    port: sentinel.port,
    primary,
    replica,
    freeze: sentinel.freeze,
    thaw: sentinel.thaw,
    /** Asks the Sentinel, since a replica drops its connections as it is promoted. */
    async failedOver() {
      const [, port] = (await sentinel.call('SENTINEL', 'GET-MASTER-ADDR-BY-NAME', name)) as string[];
      return Number(port) === replica.port;
    },
    async stop() {
      await Promise.all([sentinel, primary, replica].map((server) => server.stop()));
    },
  };
}
