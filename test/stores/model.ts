// The reference that both stores are held to. It shares no code with them.
import { newMeter } from './model-meters.js';
import { DAY, MINUTE } from './stores.js';

/** The least wait after which `isOver` holds, by doubling and halving. */
function leastWait(isOver) {
  if (isOver(0)) return 0;
  let [early, late] = [0, 1];
  while (!isOver(late)) [early, late] = [late, late * 2];
  while (late - early > 1) {
    const middle = Math.floor((early + late) / 2);
    if (isOver(middle)) late = middle;
    else early = middle;
  }
  return late;
}

/** The longest wait, else the fewest left, else the longest to reset. */
function binding(standings) {
  const order = (a, b) =>
    b.retryAfterMs - a.retryAfterMs || a.remaining - b.remaining || b.resetAfterMs - a.resetAfterMs;
  return standings.toSorted(order)[0];
}

const standingOf = ({ allowed, limit, remaining, used, retryAfterMs, resetAfterMs }) => ({
  allowed,
  limit,
  remaining,
  used,
  retryAfterMs,
  resetAfterMs,
});

/** A decision's fields as plain data, whether it is the model's or a store's. */
export function fieldsOf(decision) {
  const { reason, degraded, name, limits } = decision;
  return { ...standingOf(decision), reason, degraded, name, limits: limits.map(standingOf) };
}

/** A key's block, its offences, and its charges whose outcome is not known yet. */
class Record {
  blockedUntil = -Infinity;
  offences = 0;
  refusedSinceAdmission = false;
  unsettled = 0;
  unsettledUntil = -Infinity;

  catchUp(now) {
    if (now >= this.blockedUntil + DAY) Object.assign(this, { offences: 0, refusedSinceAdmission: false });
    if (now >= this.unsettledUntil) this.unsettled = 0;
    return this;
  }
}

/** A claim is `{ rule: { name, lockoutMs, shadow, provisional }, limits, key, cost }`. */
export class Model {
  #meters = new Map();
  #records = new Map();

  constructor(private readonly time) {}

  decide(claims, charging) {
    const fitting = claims.filter((claim) => this.#describe(claim).allowed);
    const admitted = charging && claims.every((claim) => claim.rule.shadow || fitting.includes(claim));
    const parts = claims.map((claim) => {
      if (admitted && fitting.includes(claim)) return this.#admit(claim);
      if (charging && !fitting.includes(claim)) this.#refuse(claim);
      return this.#describe(claim);
    });
    const enforced = parts.filter((_, index) => !claims[index].rule.shadow);
    const free = { allowed: true, limit: Infinity, remaining: Infinity, used: 0, retryAfterMs: 0, resetAfterMs: 0 };
    const whole = binding(enforced) ?? { ...parts[0], ...free, reason: undefined };
    return { ...whole, limits: enforced.flatMap(({ limits }) => limits), parts };
  }

  adjust(part, cost = undefined) {
    const { receipt } = part;
    if (receipt === undefined) return false;
    part.receipt = undefined;
    const { claim, givers, clearAts } = receipt;
    const extra = (cost ?? claim.cost) - claim.cost;
    for (const [index, limit] of claim.limits.entries()) {
      if (extra > 0) this.#meter(claim, limit).charge(this.time.now, limit, extra);
      if (extra < 0) givers[index](this.time.now, -extra, clearAts[index]);
    }
    const record = this.#record(claim);
    record.unsettled = Math.max(0, record.unsettled - claim.cost);
    return true;
  }

  reset(claim) {
    for (const limit of claim.limits) this.#meters.delete(this.#idOf(claim, limit));
    this.#records.delete(`${claim.rule.name} ${claim.key}`);
  }

  block(claim, durationMs) {
    const record = this.#record(claim);
    record.blockedUntil = Math.max(record.blockedUntil, this.time.now + durationMs);
  }

  #admit(claim) {
    const { now } = this.time;
    const { limits, cost, rule } = claim;
    const givers = limits.map((limit) => cost > 0 && this.#meter(claim, limit).charge(now, limit, cost));
    const record = this.#record(claim);
    record.refusedSinceAdmission = false;
    if (rule.provisional) Object.assign(record, { unsettled: record.unsettled + cost, unsettledUntil: now + MINUTE });
    const part = this.#describe({ ...claim, cost: 0 });
    return { ...part, receipt: { claim, givers, clearAts: part.limits.map((each) => now + each.resetAfterMs) } };
  }

  #refuse(claim) {
    const { now } = this.time;
    const { lockoutMs } = claim.rule;
    const record = this.#record(claim);
    if (lockoutMs.length === 0 || record.refusedSinceAdmission || this.#describe(claim).reason !== 'limit') return;
    const fitsOnceSettled = (limit) =>
      this.#meter(claim, limit).used(now, limit) - record.unsettled + claim.cost <= limit.size;
    if (claim.limits.every(fitsOnceSettled)) return;
    record.blockedUntil = now + (lockoutMs[record.offences++] ?? lockoutMs.at(-1));
    record.refusedSinceAdmission = true;
  }

  #describe(claim) {
    const { now } = this.time;
    const blockedMs = Math.max(0, this.#record(claim).blockedUntil - now);
    const limits = claim.limits.map((limit) => {
      const used = (waitMs) => this.#meter(claim, limit).used(now + waitMs, limit);
      const never = claim.cost > limit.size || limit.size === 0;
      const passes = (waitMs) => waitMs >= blockedMs && used(waitMs) + claim.cost <= limit.size;
      const retryAfterMs = never ? Infinity : leastWait(passes);
      return {
        allowed: retryAfterMs === 0,
        limit: limit.size,
        remaining: blockedMs > 0 ? 0 : Math.max(0, limit.size - used(0)),
        used: used(0),
        retryAfterMs,
        resetAfterMs: leastWait((waitMs) => waitMs >= blockedMs && used(waitMs) === 0),
      };
    });
    const bound = binding(limits);
    const reason = bound.retryAfterMs === Infinity ? 'cost-exceeds-limit' : blockedMs > 0 ? 'blocked' : 'limit';
    return { ...bound, reason: bound.allowed ? undefined : reason, degraded: false, name: claim.rule.name, limits };
  }

  /** State is kept under the name, the algorithm and the window, never the size. */
  #idOf({ rule, key }, { kind, windowMs, per, timeZone }) {
    return [rule.name, key, kind, kind === 'calendar' ? [per, timeZone] : windowMs].join(' ');
  }

  #meter(claim, limit) {
    const id = this.#idOf(claim, limit);
    if (!this.#meters.has(id)) this.#meters.set(id, newMeter(limit));
    return this.#meters.get(id);
  }

  #record({ rule, key }) {
    const id = `${rule.name} ${key}`;
    if (!this.#records.has(id)) this.#records.set(id, new Record());
    const record = this.#records.get(id);
    return record.catchUp(this.time.now);
  }
}
