import { invalid } from '../common/errors.js';
import { checkOptions } from '../common/options.js';
import { parseRate } from './duration.js';
import {
  Algorithm,
  type AlgorithmName,
  type Limit,
  type LimitOptions,
  MOST_UNITS,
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
  const rate = parseRate(options.refill);
  if (rate === undefined || rate.amount <= 0 || rate.amount > MOST_UNITS) {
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
const LONGEST_WAIT_MS = 1e15;

const waitFor = (ticks: number, ticksPerMs: number): number => Math.min(Math.ceil(ticks / ticksPerMs), LONGEST_WAIT_MS);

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

  luaCall(): (string | number)[] {
    return ['tokenBucket', this.ticksPerToken, this.ticksPerMs, this.scale];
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

/** State: the time, what is spent, and when the bucket will be full, which its TTL covers. */
export const tokenBucketLua: LuaTwin = `function(ticksPerToken, ticksPerMs, scale)
  local function load(i)
    local state = heads[KEYS[i]] or stored[i]
    if state and #state == 24 then
      local time, spent, fullAt = unpack('<ddd', state)
      if ${luaSane('time', 'spent')} then
        if scale ~= 1 then spent = floor(spent * scale + 0.5) end
        if now > time then spent, time = spent - (now - time) * ticksPerMs, now end
        return spent > 0 and spent or 0, time, fullAt
      end
    end
    return 0, now
  end

  local function refilledAt(time, ticks)
    local wait = ceil(ticks / ticksPerMs)
    return time + (wait < ${LONGEST_WAIT_MS} and wait or ${LONGEST_WAIT_MS})
  end

  local function charge(i, cost)
    local spent, time, wasFullAt = load(i)
    local after = spent + cost * ticksPerToken
    local fullAt = refilledAt(time, after)
    return ceil(spent / ticksPerToken), fullAt, pack('<ddd', time, after / scale, fullAt), wasFullAt
  end

  local function drain(i, units)
    local spent, time = load(i)
    local used = ceil(spent / ticksPerToken)
    return used, used > units and refilledAt(time, math.max(1, spent - units * ticksPerToken)) or now
  end

  local function credit(i, units, clearAt)
    local spent, time, wasFullAt = load(i)
    local owed = min(units * ticksPerToken, (clearAt - time) * ticksPerMs)
    if owed > 0 and spent > 0 then
      spent = spent - min(spent, owed)
      local fullAt = refilledAt(time, spent)
      keep(i, fullAt, pack('<ddd', time, spent / scale, fullAt), wasFullAt)
    end
  end

  return charge, drain, credit
end`;
