import * as ioredis from 'ioredis';
import * as ioredis5 from 'ioredis5';
import * as iovalkey from 'iovalkey';
import * as redis from 'redis';
import * as redis5 from 'redis5';
import { onTestFinished } from 'vitest';
import { eventually } from '../support/process.js';

// Each client has its default options and no 'error' listener, is still connecting, and is closed with its test.

const host = '127.0.0.1';

function ioredisFamily({ Redis, Cluster }) {
  const opened = (client) => {
    onTestFinished(() => client.disconnect());
    return client;
  };
  return {
    single: (port, options = {}) => opened(new Redis({ host, port, ...options })),
    sentinel: ({ name, port }, options = {}) => opened(new Redis({ name, sentinels: [{ host, port }], ...options })),
    cluster: ({ ports }, options = {}) => opened(new Cluster([{ host, port: ports[0] }], options)),
  };
}

const connecting = new WeakMap();

function nodeRedisFamily({ createClient, createClientPool, createCluster, createSentinel }) {
  const opened = (client) => {
    connecting.set(
      client,
      client.connect().catch(() => {}),
    );
    onTestFinished(() => void (client.isOpen && client.destroy()));
    return client;
  };
  return {
    single: (port, options = {}) => opened(createClient({ socket: { host, port }, ...options })),
    pool: (port) => opened(createClientPool({ socket: { host, port } })),
    sentinel: ({ name, port }, options = {}) =>
      opened(createSentinel({ name, sentinelRootNodes: [{ host, port }], ...options })),
    cluster: ({ ports }, options = {}) =>
      opened(createCluster({ rootNodes: [{ socket: { host, port: ports[0] } }], ...options })),
  };
}

export const clients = {
  ioredis: ioredisFamily(ioredis),
  'ioredis 5': ioredisFamily(ioredis5),
  iovalkey: ioredisFamily(iovalkey),
  'node-redis': nodeRedisFamily(redis),
  'node-redis 5': nodeRedisFamily(redis5),
};

export const EVERY_CLIENT = Object.keys(clients);
export const BOTH_FAMILIES = ['ioredis', 'node-redis'];

export const isReady = (client) => (client.status === undefined ? client.isReady !== false : client.status === 'ready');

/** Waits until the client is connected, for the first time or again. */
export async function ready(client) {
  await connecting.get(client);
  await eventually(() => isReady(client));
  return client;
}
