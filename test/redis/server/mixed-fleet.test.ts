// Release 0.1.0 and this one on the same keys, as during a deployment.
import { randomUUID } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { beforeAll, expect, test } from 'vitest';
import {
  calendarQuota,
  fixedWindow,
  slidingWindow,
  slidingWindowCounter,
  slidingWindowLog,
  tokenBucket,
} from '../../../src/index.js';
import { clearTimes } from '../../../src/stores/call.js';
import { seededRandom, setOf } from '../../stores/executors.js';
import { DAY, START } from '../../stores/stores.js';
import { scriptRunner } from '../script-runner.js';
import { sharedServer } from '../subject.js';

const server = sharedServer();
const runner = scriptRunner(server);

// script-0.1.0.lua is the script that 0.1.0 sends, and this is its hash. Never edit the file.
const SHA = 'b71b0af7b18552526aec4e3e206df9625df7e03a';
beforeAll(async () => {
  expect(await runner.client.script('LOAD', readFileSync(new URL('script-0.1.0.lua', import.meta.url)))).toBe(SHA);
});

const WINDOW_MS = 10_000;
const window = `${WINDOW_MS}ms`;

/** A limit of each algorithm, with the number and the three arguments that 0.1.0 sends for it. */
const limitsOf = (limit) => ({
  window: [slidingWindow({ limit, window }), 1, [WINDOW_MS, limit <= 64 ? 1 : Math.ceil(WINDOW_MS / 64), 0]],
  bucket: [tokenBucket({ capacity: limit, refill: `7/${window}` }), 2, [WINDOW_MS, 7, 1]],
  fixed: [fixedWindow({ limit, window }), 3, [WINDOW_MS, 1, 0]],
  counter: [slidingWindowCounter({ limit, window }), 4, [WINDOW_MS, 0, 0]],
  log: [slidingWindowLog({ limit, window }), 5, [WINDOW_MS, 0, 0]],
  calendar: [calendarQuota({ limit, per: 'day' }), 6, [START, START + DAY, 0]],
});

/** A process of each release on one new key. Each is `(op, cost, time, more) => result`. */
function fleet([limit, algorithm, parameters]) {
  const prefix = `${randomUUID()}:`;
  const execute = runner.inRedis(prefix);
  const limitSet = setOf(limit);

  async function current(op, cost, time, more = {}) {
    const [[result]] = await execute([{ op, claims: [{ limitSet, key: 'k', cost }], ...more }], time);
    if (result === undefined) return undefined;
    const { remaining, resetAfterMs, retryAfterMs } = result.limits[0];
    return { charged: result.charged, remaining, resetAfterMs, retryAfterMs, clearAt: clearTimes(result) };
  }

  async function old(op, cost, time, more = {}) {
    const operands = op === 'adjust' ? [more.cost, ...more.clearAt] : [];
    const run = [
      1,
      { consume: 1, peek: 2, adjust: 3 }[op],
      op === 'adjust' ? 0 : algorithm,
      2 + operands.length,
      4,
      cost,
    ];
    const batch = [time, false, 12, 1, 0, 0, algorithm, limit.size, ...parameters, ...run, ...operands];
    const keys = [`${prefix}v1:blocks`, `${prefix}v1:api:${limit.stateId}:k`];
    const [, , first, ...rest] = await runner.client.evalsha(SHA, 2, ...keys, JSON.stringify(batch));
    if (op === 'adjust') return undefined;
    const [remaining, resetAfterMs, waitMs] = first > 0 ? [(first - 1) / 2, rest[0], 0] : rest.slice(1);
    const charged = op === 'consume' && first !== 0;
    return {
      charged,
      remaining,
      resetAfterMs,
      retryAfterMs: waitMs < 0 ? Infinity : waitMs,
      clearAt: [time + resetAfterMs],
    };
  }

  return { old, current };
}

test.each(Object.entries(limitsOf(200)))('%s: what 0.1.0 has written reads the same', async (_, described) => {
  const [{ old, current }, random] = [fleet(described), seededRandom(1)];
  for (let turn = 0, now = START; turn < 300; turn++, now += random(120)) {
    const cost = 1 + random(4);
    const { charged, clearAt } = await old('consume', cost, now);
    if (charged && random(4) === 0) await old('adjust', cost, now, { cost: random(9), clearAt });
    const [asked, later] = [1 + random(200), now + random(WINDOW_MS)];
    expect(await current('peek', asked, later)).toEqual(await old('peek', asked, later));
  }
});

test.each(Object.entries(limitsOf(40)))(
  '%s: a mixed fleet decides as this release alone does',
  async (_, described) => {
    const [mixed, alone, random] = [fleet(described), fleet(described), seededRandom(2)];
    for (let turn = 0, now = START; turn < 300; turn++, now += random(300)) {
      const [process, cost] = [random(2) === 0 ? mixed.old : mixed.current, 1 + random(3)];
      const result = await process('consume', cost, now);
      expect(result).toEqual(await alone.current('consume', cost, now));
      if (!result.charged || random(3) > 0) continue;
      for (const each of [process, alone.current])
        await each('adjust', cost, now, { cost: 0, clearAt: result.clearAt });
    }
  },
);

test.each([
  ['window', 2],
  ['log', 2],
  ['log', 50],
])(
  '%s: a fleet where 1 call in %i is from 0.1.0 stays within its limit, with refunds and backfills',
  async (name, share) => {
    const LIMIT = 600;
    for (let seed = 1; seed <= Number(process.env.RUNS ?? 1); seed++) {
      const [{ old, current }, random] = [fleet(limitsOf(LIMIT)[name]), seededRandom(seed)];
      let charges = [];
      const usedAtRefusals = [];
      for (let turn = 0, now = START; turn < 2500; turn++, now += random(20)) {
        charges = charges.filter(({ clearAt }) => clearAt[0] > now);
        const used = charges.reduce((sum, { cost }) => sum + cost, 0);
        const [process, cost, kind] = [random(share) === 0 ? old : current, 1 + random(3), random(10)];
        if (kind === 0) {
          const { charged, clearAt } = await current('backfill', cost, now, { clearAt: now + 1 + random(WINDOW_MS) });
          if (charged) charges.push({ process: current, cost, clearAt });
        } else if (kind === 1 && charges.length > 0) {
          const [charge] = charges.splice(random(3) === 0 ? -1 : random(charges.length), 1);
          await charge.process('adjust', charge.cost, now, { cost: 0, clearAt: charge.clearAt });
        } else {
          const { charged, clearAt } = await process('consume', cost, now);
          if (charged) expect(used + cost).toBeLessThanOrEqual(LIMIT);
          if (charged) charges.push({ process, cost, clearAt });
          else usedAtRefusals.push(used);
        }
      }
      expect(usedAtRefusals.length).toBeGreaterThan(100);
      expect(Math.min(...usedAtRefusals)).toBeGreaterThan(LIMIT * 0.6);
    }
  },
);
