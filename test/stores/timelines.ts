// Random timelines, and a way to play one to the model and to stores at once.
import { isDeepStrictEqual } from 'node:util';
import fc from 'fast-check';
import { expect } from 'vitest';
import * as headgate from '../../src/index.js';
import { decideAll } from '../../src/limiter/decide.js';
import { limitSetCache } from '../../src/limiter/limit-set.js';
import { fieldsOf } from './model.js';
import { DAY, HOUR, MINUTE, START } from './stores.js';

export const ALGORITHMS = ['window', 'log', 'counter', 'fixed', 'first-hit', 'bucket', 'calendar'];

/** The limit that a description stands for. */
export function build({ kind, size: limit, windowMs, refill, per, timeZone }) {
  const window = `${windowMs}ms`;
  if (kind === 'window') return headgate.slidingWindow({ limit, window });
  if (kind === 'log') return headgate.slidingWindowLog({ limit, window });
  if (kind === 'counter') return headgate.slidingWindowCounter({ limit, window });
  if (kind === 'bucket') return headgate.tokenBucket({ capacity: limit, refill: `${refill}/${window}` });
  if (kind === 'calendar') return headgate.calendarQuota({ limit, per, timeZone });
  return headgate.fixedWindow({ limit, window, start: kind === 'fixed' ? 'clock' : 'first-hit' });
}

const between = (min, max) => fc.noBias(fc.integer({ min, max }));
const weighted = (...pairs) => fc.oneof(...pairs.map(([weight, arbitrary]) => ({ weight, arbitrary })));
const rarely = (arbitrary, usual) => weighted([5, fc.constant(usual)], [1, arbitrary]);

/** One limit in two sizes. Their product with the window is under 2^53, where all is exact. */
function limits(kinds) {
  const sizes = (min, max) => fc.tuple(between(min, max), between(min, max));
  return fc.record({
    kind: fc.constantFrom(...kinds),
    sizes: weighted(
      [8, sizes(1, 9)],
      [1, sizes(0, 1)],
      [2, sizes(10, 64)],
      [3, sizes(65, 300)],
      [1, sizes(30, 130)],
      [1, sizes(65, 1e5)],
    ),
    windowMs: weighted([1, between(1, 9)], [4, between(10, 5000)], [2, fc.constantFrom(1000, MINUTE, HOUR, DAY)]),
    refill: fc.oneof(between(1, 12), fc.constantFrom(0.1, 0.25, 0.7, 2.5, 33.3, 1000)),
    per: fc.constantFrom('day', 'week', 'month'),
    timeZone: fc.constantFrom('UTC', 'America/Santiago', 'Asia/Kathmandu', 'Australia/Lord_Howe'),
  });
}

/** Costs and times are drawn relative to the limit, so that they matter whatever its size and window. */
const cost = weighted(
  [6, fc.record({ units: fc.constant(1) })],
  [2, fc.record({ units: between(0, 3) })],
  [5, fc.record({ percent: between(5, 45) })],
  [1, fc.record({ percent: between(90, 120) })],
);

const claim = fc.record({ key: rarely(fc.constant('b'), 'a'), tier: rarely(fc.constant(1), 0), cost });
const target = { claims: fc.array(claim, { minLength: 3, maxLength: 3 }), rules: rarely(between(1, 6), 7) };

const call = weighted(
  [24, fc.record({ op: fc.constant('consume'), ...target, times: rarely(between(2, 5), 1) })],
  [3, fc.record({ op: fc.constant('peek'), ...target })],
  [8, fc.record({ op: fc.constant('adjust'), back: between(0, 5), percent: fc.constantFrom(0, 0, 50, 100, 150, 900) })],
  [1, fc.record({ op: fc.constant('reset'), ...target })],
  [1, fc.record({ op: fc.constant('block'), ...target, percent: between(1, 60) })],
);

/** A charge made elsewhere, which clears `percent` of the window from now. */
const backfill = fc.record({ op: fc.constant('backfill'), ...target, percent: between(-5, 210), times: between(1, 3) });

function moves(steppingBack) {
  return weighted(
    [4, fc.record({ ms: between(0, 2) })],
    [3, fc.record({ percent: between(1, 3) })],
    [6, fc.record({ percent: between(4, 40) })],
    [1, fc.record({ percent: between(90, 220) })],
    [3, fc.record({ to: fc.constantFrom('retryAfterMs', 'retryAfterMs', 'resetAfterMs'), ms: between(-1, 0) })],
    [steppingBack ? 3 : 0, fc.record({ percent: between(-150, -1) })],
  );
}

/** Rules, and turns: a move of the clock, then up to `callsATurn` calls made without waiting for an answer. */
export function timelines({
  kinds = ALGORITHMS,
  most = 1,
  callsATurn = 1,
  guarded = false,
  steppingBack = !guarded,
  backfills = false,
}) {
  const rule = fc.record({
    limits: fc.uniqueArray(limits(kinds), { minLength: 1, maxLength: most, selector: ({ kind }) => kind }),
    lockoutPercents: guarded ? fc.array(between(1, 300), { maxLength: 3 }) : fc.constant([]),
    shadow: guarded ? rarely(fc.constant(true), false) : fc.constant(false),
    provisional: guarded ? fc.boolean() : fc.constant(false),
  });
  const anyCall = backfills ? weighted([3, call], [1, backfill]) : call;
  const turn = fc.record({
    move: moves(steppingBack),
    calls: fc.array(anyCall, { minLength: 1, maxLength: callsATurn }),
  });
  return fc.record({
    startsAt: between(START, START + 800 * DAY),
    rules: fc.array(rule, { minLength: 1, maxLength: most }),
    turns: fc.array(turn, { minLength: 1, maxLength: 60, size: 'max' }),
  });
}

/** Drives a store as the limiter and the HTTP rules do, with the same calls as the model has. */
export function driverOf(store) {
  const caches = new Map();
  function limitSetOf({ rule, limits }) {
    const { name, lockoutMs, shadow, provisional } = rule;
    const options = { name, store, onStoreError: 'deny', lockoutMs, shadow, provisional };
    if (!caches.has(name)) caches.set(name, limitSetCache(options));
    return caches.get(name)(limits.map(build));
  }
  const planned = (claim) => ({ limitSet: limitSetOf(claim), key: claim.key, cost: claim.cost });
  return {
    decide: (claims, charging) => decideAll(claims.map(planned), charging),
    adjust: (part, cost) => part.adjust(cost),
    reset: (claim) => store.reset(limitSetOf(claim), claim.key),
    block: (claim, durationMs) => store.block(limitSetOf(claim), claim.key, durationMs),
  };
}

const percentOf = (whole, percent) => Math.ceil((whole * percent) / 100);
const spanOf = ({ kind, per, windowMs }) =>
  kind === 'calendar' ? DAY * { day: 1, week: 7, month: 30 }[per] : windowMs;

/** The claims that a call makes: one for each rule whose bit is set, and never none. */
function claimsOf(call, rules) {
  const all = rules.map((rule, index) => {
    const { key, tier, cost } = call.claims[index];
    const sized = rule.limits.map((limit) => ({ ...limit, size: limit.sizes[tier] }));
    const smallest = Math.min(...sized.map(({ size }) => size));
    return { rule, limits: sized, key, cost: cost.units ?? Math.min(1e12, percentOf(smallest, cost.percent)) };
  });
  const chosen = all.filter((_, index) => call.rules & (1 << index));
  return chosen.length > 0 ? chosen : [all[0]];
}

/** A remembered refusal can show a debt as it was a moment ago, so of a refused `consume` only `used` up to the limit is compared. */
function plain(answer, consumes) {
  if (typeof answer !== 'object') return answer;
  const fields = { ...fieldsOf(answer), parts: answer.parts.map(fieldsOf) };
  const statuses = [fields, ...fields.parts].flatMap((each) => [each, ...each.limits]);
  if (consumes && !answer.allowed) for (const status of statuses) status.used = Math.min(status.used, status.limit);
  return fields;
}

/**
 * Plays a timeline to each of `drivers`, and expects every answer to equal the first one's.
 * A reset forgets who was charged what, so older decisions are adjusted only with `adjustsPastResets`.
 */
export async function play(timeline, time, drivers, { beforeTurn = () => {}, adjustsPastResets = false } = {}) {
  const spanMs = spanOf(timeline.rules[0].limits[0]);
  const rules = timeline.rules.map((rule, index) => {
    const lockoutMs = rule.lockoutPercents.map((percent) => percentOf(spanMs, percent));
    return { ...rule, name: `rule${index}`, lockoutMs };
  });
  const names = Object.keys(drivers);
  const log = [];
  let charges = [];
  let last;

  /** What a call does to the driver at `index`. */
  function actionOf(call) {
    if (call.op === 'adjust') {
      const charge = charges.at(-1 - call.back) ?? charges[0];
      const cost = charge && Math.min(1e12, percentOf(Math.max(1, charge.cost), call.percent));
      log.push(`adjust ${charge?.label} to ${cost}`);
      return { run: (driver, index) => charge && driver.adjust(charge.parts[index], cost) };
    }
    const claims = claimsOf(call, rules);
    const label = `#${log.length}`;
    log.push(`${label} ${call.op} ${claims.map((c) => `${c.rule.name} ${c.key} ${c.cost}/${c.limits[0].size}`)}`);
    if (call.op === 'backfill') {
      const claim = { ...claims[0], limits: claims[0].limits.slice(0, 1), cost: Math.max(1, claims[0].cost) };
      const { kind, windowMs } = claim.limits[0];
      const later = time.now + percentOf(spanOf(claim.limits[0]), call.percent / (call.percent % 4 === 0 ? 1 : 2));
      // A sliding counter's charges clear only where a window starts.
      const clearAt = kind === 'counter' ? later - (later % windowMs) : later;
      log.push(`which clears at ${clearAt}`);
      return { claims: [claim], label, run: (driver) => driver.backfill(claim, clearAt) };
    }
    if (call.op === 'block') return { run: (driver) => driver.block(claims[0], percentOf(spanMs, call.percent)) };
    if (call.op !== 'reset')
      return {
        claims,
        label,
        consumes: call.op === 'consume',
        run: (driver) => driver.decide(claims, call.op === 'consume'),
      };
    if (!adjustsPastResets) charges = [];
    return { resets: true, run: (driver) => driver.reset(claims[0]) };
  }

  time.now = timeline.startsAt;
  for (const { move, calls } of timeline.turns) {
    const advised = Math.min(last?.[move.to] ?? 0, 1000 * DAY);
    time.now += Math.max(0, advised + (move.ms ?? 0)) + percentOf(spanMs, move.percent ?? 0);
    log.push(`at ${time.now}`);
    beforeTurn();
    const actions = calls.flatMap((call) => Array(call.times ?? 1).fill(call)).map(actionOf);
    const asked = names.map((name, index) => Promise.all(actions.map(({ run }) => run(drivers[name], index))));
    const answers = await Promise.all(asked);
    for (let index = 1; index < names.length; index++) {
      const [actual, expected] = [answers[index], answers[0]].map((each) =>
        each.map((answer, at) => plain(answer, actions[at].consumes)),
      );
      // Comparing first saves building the story for each of many thousand turns.
      if (isDeepStrictEqual(actual, expected)) continue;
      expect(actual, `${names[index]} after:\n${log.join('\n')}\n`).toStrictEqual(expected);
    }
    for (const [at, { claims = [], label, resets }] of actions.entries()) {
      if (resets && !adjustsPastResets) charges = [];
      if (claims.length > 0) last = answers[0][at];
      for (const [part, { cost }] of claims.entries()) {
        if (last.allowed) charges.push({ label, cost, parts: answers.map((each) => each[at].parts[part]) });
      }
    }
  }
}
