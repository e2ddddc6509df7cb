import type { RedisClient } from 'headgate/redis';
import { Cluster, Redis } from 'ioredis';
import { createClient, createCluster, createSentinel } from 'redis';
import { PRIMARY_NAME, type Topology } from '../test/support/topologies.js';

/** A client with its default options, and the function that closes it. */
export interface OpenClient {
  client: RedisClient;
  close(): unknown;
}

/** Connects to the loopback `port`, which is the server's, the Sentinel's or a Cluster node's. */
export async function openClient(family: string, topology: Topology, port: number): Promise<OpenClient> {
  const address = { host: '127.0.0.1', port };
  if (family === 'ioredis') {
    const client = {
      single: () => new Redis(address),
      sentinel: () => new Redis({ name: PRIMARY_NAME, sentinels: [address] }),
      cluster: () => new Cluster([address]),
    }[topology]();
    await client.ping();
    return { client, close: () => client.disconnect() };
  }
  const client = {
    single: () => createClient({ socket: address }),
    sentinel: () => createSentinel({ name: PRIMARY_NAME, sentinelRootNodes: [address] }),
    cluster: () => createCluster({ rootNodes: [{ socket: address }] }),
  }[topology]();
  await client.connect();
  return { client, close: () => client.destroy() };
}
