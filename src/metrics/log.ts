import { outsideRequest } from '../common/async-context.js';
import { timerDelay } from '../common/clock.js';
import { type Duration, parseDuration } from '../common/duration.js';
import { Emitter } from '../common/emitter.js';
import { checkFunction, checkOptions, wholeNumber } from '../common/options.js';
import type { RequestEvent } from '../http/events.js';
import { keyClient } from '../http/identity/client-key.js';
import type { Decision, Reason } from '../limiter/decision.js';
import type { DecisionEvent, Limiter } from '../limiter/types.js';
import { isMiddleware, ownPart, type Source, stopAll, toSources } from './sources.js';

/** One refusal. The last five fields are there for middleware only. */
export interface RefusalRecord {
  event: 'rate_limit_refusal';
  message: string;
  /** The name of the middleware or limiter. */
  limiter: string;
  rule: string;
  /** An address, `id:…`, or `key:…` with a digest. A limiter's key may be a secret, so it shows as a digest. */
  client: string;
  reason: Reason | undefined;
  limit: number;
  /** Undefined if the call will never be allowed, however long it waits. */
  retryAfterMs: number | undefined;
  degraded: boolean;
  /** True where a shadow rule would have refused. */
  shadow?: boolean;
  address?: string;
  method?: string;
  /** A route pattern. */
  endpoint?: string;
  tier?: string;
}

/** How many refusals of a period got no record of their own. */
export interface SummaryRecord {
  event: 'rate_limit_summary';
  message: string;
  suppressed: number;
}

/** Options of {@link logRefusals}. */
export interface RefusalLogOptions {
  /** Gets each record as its only argument. `console`, pino and winston all fit. */
  logger: { warn(record: RefusalRecord | SummaryRecord): unknown };
  /** A client is logged once for each rule in this time. `'1m'` by default. */
  period?: Duration;
  /** The most refusals logged in a period. 60 by default. */
  maxRecords?: number;
}

/**
 * Logs refusals as structured records. A flood makes at most `maxRecords` records in a period, and one more that
 * counts the rest. Returns the function that stops it.
 *
 * @example
 * logRefusals(apiLimit, { logger: pino() });
 */
export function logRefusals(sources: Source | readonly Source[], options: RefusalLogOptions): () => void {
  const checked = toSources(sources);
  const log = new RefusalLog(options);
  const stops = checked.flatMap((source) => {
    if (!isMiddleware(source)) return source.on('refusal', (event) => logCall(log, source, event));
    return [
      source.on('refusal', (event) => logRequest(log, event)),
      source.on('shadow', (event) => logShadows(log, event)),
    ];
  });
  return stopAll([...stops, () => log.endPeriod()]);
}

function logCall(log: RefusalLog, limiter: Limiter, { decision, key }: DecisionEvent): void {
  const { name } = limiter;
  if (log.admits(name, name, key)) log.write(toRecord(name, name, keyClient(key), ownPart(limiter, key, decision)));
}

function logRequest(log: RefusalLog, event: RequestEvent): void {
  const { name, decision, client } = event;
  if (!log.admits(name, decision.name, client)) return;
  log.write({ ...toRecord(name, decision.name, client, decision), shadow: false, ...requestFields(event) });
}

function logShadows(log: RefusalLog, event: RequestEvent): void {
  for (const { name, shadow, allowed, client, decision } of event.rules) {
    if (!shadow || allowed || !log.admits(event.name, name, client)) continue;
    const message = 'A shadow rate limit would have refused';
    log.write({ ...toRecord(event.name, name, client, decision), message, shadow, ...requestFields(event) });
  }
}

function requestFields({ address, method, endpoint, tier }: RequestEvent): Partial<RefusalRecord> {
  return { address, method, endpoint, tier };
}

function toRecord(limiter: string, rule: string, client: string, decision: Omit<Decision, 'name'>): RefusalRecord {
  const { reason, limit, degraded } = decision;
  const retryAfterMs = decision.retryAfterMs === Infinity ? undefined : decision.retryAfterMs;
  const message = reason === 'overloaded' ? 'Shed under overload' : 'Refused by a rate limit';
  return { event: 'rate_limit_refusal', message, limiter, rule, client, reason, limit, retryAfterMs, degraded };
}

/** Chooses which refusals are logged. A period starts at a refusal, so nothing runs while there are none. */
class RefusalLog {
  // The logger is called through an emitter, which catches errors. One thrown from the timer would end the process.
  readonly #records = new Emitter<{ record: RefusalRecord | SummaryRecord }>(['record']);
  readonly #periodMs: number;
  readonly #maxRecords: number;
  readonly #logged = new Set<string>();
  #suppressed = 0;
  #timer: NodeJS.Timeout | undefined;
  #endsAt = 0;

  constructor(options: RefusalLogOptions) {
    checkOptions('logRefusals', options, ['logger', 'period', 'maxRecords']);
    const { logger, period = '1m', maxRecords = 60 } = options;
    checkFunction('logger.warn', logger?.warn);
    this.#records.on('record', (record) => logger.warn(record));
    this.#periodMs = parseDuration('period', period);
    this.#maxRecords = wholeNumber('INVALID_OPTION', 'maxRecords', maxRecords, 0, 100_000);
  }

  /** Whether this refusal gets a record. One that does not is counted. */
  admits(limiter: string, rule: string, client: string): boolean {
    // On an edge runtime the timer ends with its request, so a refusal can end the period too.
    if (this.#timer !== undefined && Date.now() >= this.#endsAt) this.endPeriod();
    if (this.#timer === undefined) this.#startPeriod();
    const { size } = this.#logged;
    if (size < this.#maxRecords && this.#logged.add(`${limiter}\n${rule}\n${client}`).size > size) return true;
    this.#suppressed++;
    return false;
  }

  write(record: RefusalRecord | SummaryRecord): void {
    this.#records.emit('record', record);
  }

  #startPeriod(): void {
    this.#endsAt = Date.now() + this.#periodMs;
    this.#timer = outsideRequest(() => setTimeout(() => this.endPeriod(), timerDelay(this.#periodMs)));
    this.#timer.unref?.();
  }

  endPeriod(): void {
    const suppressed = this.#suppressed;
    clearTimeout(this.#timer);
    this.#timer = undefined;
    this.#logged.clear();
    this.#suppressed = 0;
    if (suppressed > 0) this.write({ event: 'rate_limit_summary', message: 'More refusals went unlogged', suppressed });
  }
}
