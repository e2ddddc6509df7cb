import { parseRate } from '../common/duration.js';
import { invalid } from '../common/errors.js';
import { checkOptions } from '../common/options.js';
import {
  Algorithm,
  type AlgorithmName,
  type Limit,
  type LimitOptions,
  MAX_UNITS,
  type Rows,
  type Sizing,
  toSizing,
} from './limit.js';
import { type LuaTwin, luaSane } from './lua.js';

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
  const sizing = toSizing(options.name, 'capacity', options.capacity, 0);
  return new TokenBucket(sizing, rate.periodMs, Math.round(rate.amount * scale), scale);
}

const TIME = 0;
const SPENT = 1;
const WIDTH = 2;
/** Some 30,000 years. It keeps the slowest bucket's waits exact integers, and valid as TTLs. */
const MAX_WAIT_MS = 1e15;

const waitFor = (ticks: number, ticksPerMs: number): number => Math.min(Math.ceil(ticks / ticksPerMs), MAX_WAIT_MS);

/**
 * Counts in ticks, of which a token has `periodMs × scale`, so that each millisecond refills a whole number
 * and nothing drifts. It stores ticks over `scale`, which every bucket with this period reads alike.
 */
export class TokenBucket extends Algorithm {
  readonly algorithm: AlgorithmName = 'token-bucket';
  readonly width = WIDTH;
  private readonly ticksPerToken: number;

  /** It refills `ticksPerMs / scale` tokens in `periodMs`. */
  constructor(
    sizing: Sizing,
    readonly periodMs: number,
    readonly ticksPerMs: number,
    readonly scale: number,
  ) {
    const windowMs = Math.max(1, waitFor(sizing.size * periodMs * scale, ticksPerMs));
    super({ name: sizing.name, size: sizing.size, windowMs }, `b${periodMs}`, `${ticksPerMs}/${scale}`);
    this.ticksPerToken = periodMs * scale;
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

  drain({ cells }: Rows, row: number, now: number, units: number): number {
    const at = row * WIDTH;
    const excess = Math.max(1, this.spent(cells, at, now) - units * this.ticksPerToken);
    return Math.max(0, cells[at + TIME] - now) + waitFor(excess, this.ticksPerMs);
  }

  credit({ cells }: Rows, row: number, now: number, units: number, clearAt: number): void {
    const at = row * WIDTH;
    // What the refill has already given back is not given again.
    const owed = Math.min(units * this.ticksPerToken, (clearAt - Math.max(now, cells[at + TIME])) * this.ticksPerMs);
    const spent = this.spent(cells, at, now);
    if (owed > 0 && spent > 0) this.write(cells, at, now, Math.max(0, spent - owed));
  }

  luaArguments(): number[] {
    return [this.ticksPerToken, this.ticksPerMs, this.scale];
  }

  share(processes: number): Algorithm {
    return new TokenBucket(this.sizing(processes), this.periodMs, this.ticksPerMs, this.scale * processes);
  }

  override outlasts(other: this): boolean {
    return this.ticksPerMs / this.scale < other.ticksPerMs / other.scale;
  }

  override leastSpanMs(units: number, cost: number): number {
    return Math.floor(((units - cost) * this.ticksPerToken) / this.ticksPerMs);
  }
}

const luaRefilledAt = (ticks: string): string => `
  local waitMs = ceil((${ticks}) / ticksPerMs)
  local refilledAt = time + (waitMs < ${MAX_WAIT_MS} and waitMs or ${MAX_WAIT_MS})`;

/** State: the time, what is spent, and when the bucket will be full, which its TTL covers. */
export const tokenBucketLua: LuaTwin = {
  parameters: ['ticksPerToken', 'ticksPerMs', 'scale'],
  span: 'ticksPerToken / scale',
  load: `
    local time, spent, wasClearAt = now, 0
    if state and #state == 24 then
      local written, owed, fullAt = unpack('<ddd', state)
      if ${luaSane('written', 'owed')} then
        spent, wasClearAt = scale == 1 and owed or floor(owed * scale + 0.5), fullAt
        if now > written then spent = spent - (now - written) * ticksPerMs else time = written end
        if spent < 0 then spent = 0 end
      end
    end
    local used = ceil(spent / ticksPerToken)`,
  charge: `
    spent = spent + cost * ticksPerToken
    ${luaRefilledAt('spent')}
    local clearAt, head = refilledAt, pack('<ddd', time, spent / scale, refilledAt)`,
  drain: `
    ${luaRefilledAt('max(1, spent - units * ticksPerToken)')}
    local drainedAt = refilledAt`,
  credit: `
    local owed = min(units * ticksPerToken, (clearAt - time) * ticksPerMs)
    if owed <= 0 or spent == 0 then return end
    spent = max(0, spent - owed)
    ${luaRefilledAt('spent')}
    keep(i, refilledAt, pack('<ddd', time, spent / scale, refilledAt), wasClearAt)`,
};
