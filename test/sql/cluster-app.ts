// An API on four cluster workers that share one SQLite file. The primary sends its port once all of them listen.
import cluster from 'node:cluster';
import { once } from 'node:events';
import Database from 'better-sqlite3';
import express from 'express';
import { rateLimit } from '../../src/adapters/express/index.js';
import { sqliteStore } from '../../src/stores/sqlite/index.js';

if (cluster.isPrimary) {
  const [[{ port }]] = await Promise.all([1, 2, 3, 4].map(() => once(cluster.fork(), 'listening')));
  process.on('disconnect', () => process.exit()).send(port);
} else {
  const store = sqliteStore({ database: new Database(process.argv[2]), timeout: '30s' });
  express()
    .use((_, response, next) => response.set('worker', String(process.pid)) && next())
    .use(rateLimit({ name: 'api', store, limit: '10/1h' }))
    .get('/', (_, response) => response.end())
    .listen(0, '127.0.0.1');
}
