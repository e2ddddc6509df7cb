import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import type { Express } from 'express';
import type { Store } from 'headgate';
import { openStore } from './store.js';

const HOST = '127.0.0.1';
const GRACE_MS = 5000;

/** Serves an example on PORT until SIGINT or SIGTERM, counting in the store that the environment names. Gives its origin. */
export async function serve(createApp: (store: Store) => Express): Promise<string> {
  const { store, label, disconnect } = openStore(process.env);

  // Outside 'production', Express sends clients the stack trace of an error.
  const app = createApp(store).set('env', 'production');
  const server = createServer(app).listen(Number(process.env.PORT || 3000), HOST);
  await once(server, 'listening');

  function stop(): void {
    // Requests under way may still settle their charges, so the store goes last.
    server.close(() => void store.close().then(disconnect));
    setTimeout(() => server.closeAllConnections(), GRACE_MS).unref();
  }
  process.once('SIGINT', stop).once('SIGTERM', stop);

  const origin = `http://${HOST}:${(server.address() as AddressInfo).port}`;
  console.log(`Listening on ${origin}, counting in ${label}.`);
  return origin;
}
