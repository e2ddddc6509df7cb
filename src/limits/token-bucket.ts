import { parseRate } from '../common/duration.js';
import { invalid } from '../common/errors.js';
import { checkOptions } from '../common/options.js';
import { Algorithm, type Observation, type Rows, type Standing } from './algorithm.js';
import { baseLimit, type Limit, type LimitOptions, MAX_UNITS, type TokenBucketLimit, toSizing } from './limit.js';

/** Options of {@link tokenBucket}. */
export interface TokenBucketOptions extends LimitOptions {
  /** The largest burst, from 0 to 10^12. */
  capacity: number;
  /** The lasting rate: `'10/s'`, `'1/10s'`, `'0.1/s'`. */
  refill: string;
}

/** A bucket that starts full and refills continuously: a burst of `capacity`, then a steady `refill`. */
export function tokenBucket(options: TokenBucketOptions): Limit {
  checkOptions('tokenBucket', options, ['capacity', 'refill', 'name']);
  const rate = parseRate(options.refill, 'refill');
  if (rate === undefined || rate.amount <= 0 || rate.amount > MAX_UNITS) {
    const remedy = "Pass a rate above 0 with at most six decimals, such as '10/s', '1/10s' or '0.1/s'.";
    throw invalid('INVALID_LIMIT', 'refill', options.refill, remedy);
  }
  const scale = 10 ** (String(rate.amount).split('.')[1]?.length ?? 0);
  const { periodMs } = rate;
  const ticksPerMs = Math.round(rate.amount * scale);
  const { name, size } = toSizing(options.name, 'capacity', options.capacity, 0);
  const windowMs = Math.max(1, waitFor(size * periodMs * scale, ticksPerMs));
  const base = baseLimit(
    'token-bucket',
    { name, size, windowMs },
    `b${periodMs}`,
    `${ticksPerMs}/${scale}/${windowMs}`,
  );
  return { ...base, periodMs, ticksPerMs, scale };
}

const TIME = 0;
const SPENT = 1;
const WIDTH = 2;
/** Some 30,000 years. It keeps the slowest bucket's waits exact integers, and valid as TTLs. */
export const MAX_WAIT_MS = 1e15;

const waitFor = (ticks: number, ticksPerMs: number): number => Math.min(Math.ceil(ticks / ticksPerMs), MAX_WAIT_MS);

/**
 * Counts in ticks, of which a token has `periodMs × scale`, so that each millisecond refills a whole number
 * and nothing drifts. It stores ticks over `scale`, which every bucket with this period reads alike.
 */
export class TokenBucket extends Algorithm {
  readonly width = WIDTH;
  private readonly ticksPerToken: number;
  private readonly ticksPerMs: number;
  private readonly scale: number;

  constructor(limit: TokenBucketLimit) {
    super(limit);
    this.ticksPerToken = limit.periodMs * limit.scale;
    this.ticksPerMs = limit.ticksPerMs;
    this.scale = limit.scale;
  }

  /** The ticks missing from the bucket. */
  private spent(cells: Float64Array, at: number, now: number): number {
    const spent = this.scale === 1 ? cells[at + SPENT] : Math.floor(cells[at + SPENT] * this.scale + 0.5);
    const elapsedMs = now - cells[at + TIME];
    const left = elapsedMs > 0 ? spent - elapsedMs * this.ticksPerMs : spent;
    return Math.max(left, 0);
  }

  private write(cells: Float64Array, at: number, now: number, spent: number): void {
    cells[at + SPENT] = spent / this.scale;
    if (now > cells[at + TIME]) cells[at + TIME] = now;
  }

  used({ cells }: Rows, row: number, now: number): number {
    return Math.ceil(this.spent(cells, row * WIDTH, now) / this.ticksPerToken);
  }

  charge({ cells }: Rows, row: number, now: number, cost: number): number {
    const at = row * WIDTH;
    const spent = this.spent(cells, at, now) + cost * this.ticksPerToken;
    this.write(cells, at, now, spent);
    return cells[at + TIME] - now + waitFor(spent, this.ticksPerMs);
  }

  override chargeInPlace({ cells }: Rows, row: number, now: number, cost: number, standing: Standing): boolean {
    const at = row * WIDTH;
    const before = this.spent(cells, at, now);
    const remaining = this.size - Math.ceil(before / this.ticksPerToken) - cost;
    if (remaining < 0 || now < cells[at + TIME]) return false;
    const spent = before + cost * this.ticksPerToken;
    this.write(cells, at, now, spent);
    standing.remaining = remaining;
    standing.resetAfterMs = waitFor(spent, this.ticksPerMs);
    return true;
  }

  timeUntil({ cells }: Rows, row: number, now: number, units: number): number {
    const at = row * WIDTH;
    const excess = Math.max(1, this.spent(cells, at, now) - units * this.ticksPerToken);
    return Math.max(0, cells[at + TIME] - now) + waitFor(excess, this.ticksPerMs);
  }

  refund({ cells }: Rows, row: number, now: number, units: number, clearAt: number): void {
    const at = row * WIDTH;
    const owed = this.notRefilled(cells, at, now, units, clearAt);
    const spent = this.spent(cells, at, now);
    if (owed > 0 && spent > 0) this.write(cells, at, now, Math.max(0, spent - owed));
  }

  backfill({ cells }: Rows, row: number, now: number, units: number, clearAt: number): number {
    const at = row * WIDTH;
    const owed = this.notRefilled(cells, at, now, units, clearAt);
    if (owed <= 0) return now;
    this.write(cells, at, now, this.spent(cells, at, now) + owed);
    return clearAt;
  }

  follow({ cells }: Rows, row: number, now: number, { used, clearAt }: Observation): void {
    // Both figures are rounded up, so the smaller is nearer the truth.
    const spent = Math.min(used * this.ticksPerToken, (clearAt - now) * this.ticksPerMs);
    this.write(cells, row * WIDTH, now, spent);
  }

  /** The ticks of an earlier charge that the refill has not yet given back. */
  private notRefilled(cells: Float64Array, at: number, now: number, units: number, clearAt: number): number {
    return Math.min(units * this.ticksPerToken, (clearAt - Math.max(now, cells[at + TIME])) * this.ticksPerMs);
  }

  override canMerge(clearAt: number, laterClearAt: number, units: number): boolean {
    return laterClearAt - clearAt <= this.windowMs / 64 && units <= this.size / 64;
  }

  // The refill first pays for what was charged before these units. Until it reaches them, they are still missing.
  override leaseMs(resetAfterMs: number, units: number): number {
    return resetAfterMs - waitFor(units * this.ticksPerToken, this.ticksPerMs);
  }

  // A key that is busy enough for a lease has used more than one token, so less than one cannot fill its bucket.
  override refillIn(durationMs: number): number {
    const tokens = (durationMs * this.ticksPerMs) / this.ticksPerToken;
    return tokens < 1 ? 0 : Math.ceil(tokens);
  }

  override outlasts(other: this): boolean {
    return this.ticksPerMs / this.scale < other.ticksPerMs / other.scale;
  }

  override minSpanMs(units: number, cost: number): number {
    return Math.floor(((units - cost) * this.ticksPerToken) / this.ticksPerMs);
  }
}
