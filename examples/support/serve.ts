import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import type { Express } from 'express';
import { memoryStore, type Store } from 'headgate';
import { redisStore } from 'headgate/redis';
import { Redis } from 'ioredis';

const HOST = '127.0.0.1';
const GRACE_MS = 5000;

/** Serves an example on PORT until SIGINT or SIGTERM, counting in Redis if REDIS_URL is set. Gives its origin. */
export async function serve(createApp: (store: Store) => Express): Promise<string> {
  const { PORT, REDIS_URL } = process.env;
  // Nothing waits for the connection: until Redis answers, the store counts in this process.
  const client = REDIS_URL ? new Redis(REDIS_URL) : undefined;
  const store = client ? redisStore({ client }) : memoryStore();

  // Outside 'production', Express sends clients the stack trace of an error.
  const app = createApp(store).set('env', 'production');
  const server = createServer(app).listen(Number(PORT || 3000), HOST);
  await once(server, 'listening');

  function stop(): void {
    // Requests under way may still settle their charges, so Redis goes last.
    server.close(() => client?.disconnect());
    setTimeout(() => server.closeAllConnections(), GRACE_MS).unref();
  }
  process.once('SIGINT', stop).once('SIGTERM', stop);

  const origin = `http://${HOST}:${(server.address() as AddressInfo).port}`;
  console.log(`Listening on ${origin}, counting in ${client ? 'Redis' : 'memory'}.`);
  return origin;
}
