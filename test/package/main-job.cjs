// What a user does first: limits a route in memory and one on Redis, then prints what three requests to each got.
const { once } = require('node:events');
const express = require('express');
const { createLimiter } = require('headgate');
const { rateLimit } = require('headgate/express');
const { redisStore } = require('headgate/redis');
const { Redis } = require('ioredis');

async function main(url, name) {
  const client = new Redis(url);
  const newStore = () => redisStore({ client, prefix: `${name}:`, timeout: '10s' });
  const app = express();
  app.get('/memory', rateLimit({ limit: '2/1m' }), (_, res) => res.end());
  app.get('/redis', rateLimit({ name: 'api', store: newStore(), limit: '2/1m' }), (_, res) => res.end());
  const server = app.listen(0, '127.0.0.1');
  await once(server, 'listening');

  const statuses = { memory: [], redis: [] };
  for (const route of ['memory', 'memory', 'memory', 'redis', 'redis', 'redis']) {
    statuses[route].push((await fetch(`http://127.0.0.1:${server.address().port}/${route}`)).status);
  }
  const consume = () => createLimiter({ name: 'job', store: newStore(), limit: '1/1m' }).consume('key');
  const [first, second] = [await consume(), await consume()];
  console.log(JSON.stringify({ ...statuses, shared: first.allowed && !second.allowed, degraded: second.degraded }));
  client.disconnect();
  server.close();
  server.closeAllConnections();
}

main(...process.argv.slice(2));
