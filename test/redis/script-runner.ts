// Runs batches through the script alone, with no store around it.
import { randomUUID } from 'node:crypto';
import { Redis } from 'ioredis';
import { afterAll, beforeAll } from 'vitest';
import { encode } from '../../src/stores/redis/batch.js';
import { Keyspace } from '../../src/stores/redis/keys.js';
import { Reply } from '../../src/stores/redis/reply.js';
import { Scripts } from '../../src/stores/redis/script.js';
import { NO_DEADLINE } from '../../src/stores/remote/backend.js';

/** Connects to a `sharedServer`. A batch needs only its `calls`. */
export function scriptRunner(server) {
  const loaded = new Set();
  const scripts = new Scripts();
  let sequence = 0;
  const runner = {
    client: undefined,
    /** An executor, as in ../stores/executors.ts, on keys of its own. */
    inRedis(prefix = `${randomUUID()}:`) {
      return async (calls, time) => (await runner.execute(prefix, { calls, time })).results;
    },
    async execute(prefix, given) {
      const batch = { sender: 'test.0', sequence: ++sequence, deadline: NO_DEADLINE, shard: 0, ...given };
      for (let last = { hasBlocks: false, time: 0 }; ; ) {
        const { script, keys, args } = encode(
          batch,
          new Keyspace(prefix, undefined),
          scripts,
          last.hasBlocks,
          last.time,
        );
        if (!loaded.has(script)) await runner.client.script('LOAD', script.source);
        loaded.add(script);
        const reply = new Reply(await runner.client.evalsha(script.sha, keys.length, ...keys, ...args));
        const results = () => (reply.applied ? batch.calls.map((call) => reply.resultsOf(call)) : undefined);
        if (!reply.wantsAgain) return { time: reply.time, results: results() };
        last = reply;
      }
    },
  };
  beforeAll(() => {
    runner.client = new Redis(server.port, '127.0.0.1');
  });
  afterAll(() => runner.client.disconnect());
  return runner;
}
