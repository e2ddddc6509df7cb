import type { Listener } from '../common/emitter.js';
import { HeadgateError, invalid, show } from '../common/errors.js';
import { oneOf } from '../common/options.js';
import {
  type Claim,
  clearTimes,
  type LimitSet,
  POLICIES,
  type StoreErrorPolicy,
  type StoreResult,
} from '../stores/call.js';
import { nodeTimers } from '../stores/node-timers.js';
import { RedisBackend } from '../stores/redis/backend.js';
import { Connection } from '../stores/redis/connection.js';
import { type SendRouted, sendCommandDriver } from '../stores/redis/drivers/send-command.js';
import { type SharedStoreOptions, toRemoteSettings } from '../stores/remote/options.js';
import { RemoteStore } from '../stores/remote/store.js';
import type { StoreEvents, StoreStatus } from '../stores/store.js';
import { countingLimitSet, countOf, DEFAULT_WINDOW_MS, foundIn, hitOn } from './hits.js';
import { OutageHits } from './outage-hits.js';
import { type SendCommandClusterFn, type SendCommandFn, type Senders, senderOf } from './send-command.js';
import type { ClientRateLimitInfo, Logger, Store } from './types.js';

/** Options of {@link RedisStore}. It takes one of `sendCommand` and `sendCommandCluster`. */
export type RedisStoreOptions = ({ sendCommand: SendCommandFn } | { sendCommandCluster: SendCommandClusterFn }) &
  SharedStoreOptions & {
    /** Starts every key. `'rl:'` by default. */
    prefix?: string;
    /** What decides while Redis cannot: a count in this process (the default), passing all, or answering 503. */
    onStoreError?: StoreErrorPolicy;
  };

const OPTIONS = [
  'sendCommand',
  'sendCommandCluster',
  'prefix',
  'onStoreError',
  'timeout',
  'processes',
  'logger',
  'clock',
];

/**
 * Counts in Redis, for this package's `rateLimit` or express-rate-limit's. Hits made in one turn of the event loop
 * travel together. While Redis does not answer, each process goes on from the last count that it saw, and writes its
 * hits to Redis later.
 */
export class RedisStore implements Store {
  prefix: string;
  windowMs = DEFAULT_WINDOW_MS;
  /** Sends one raw command, through whichever function was passed. */
  sendCommand: SendCommandClusterFn;
  /** The prefix of the keys in Redis, which is fixed when the store is made. */
  readonly #root: string;
  readonly #policy: StoreErrorPolicy;
  readonly #processes: number;
  readonly #counts: RemoteStore;
  readonly #outageHits = new OutageHits();
  /** Decrements under way. Each takes two round trips, and a later hit on its key must not overtake it. */
  readonly #decrements = new Map<string, Promise<unknown>>();
  #limitSet: LimitSet;
  /** The same limit under `'fallback'`. With it a decrement finds its window in an outage, whatever the policy. */
  #lookUpSet = countingLimitSet(this.windowMs);
  #logger: Pick<Logger, 'warn'> = console;

  constructor(options: RedisStoreOptions) {
    const { prefix = 'rl:', onStoreError = 'fallback', timeout, processes, clock } = options ?? {};
    if (typeof prefix !== 'string') throw invalid('INVALID_OPTION', 'prefix', prefix, "Pass a string, such as 'rl:'.");
    this.prefix = prefix;
    this.sendCommand = senderOf(options ?? {}, this);
    this.#root = prefix;
    this.#policy = oneOf('onStoreError', onStoreError, POLICIES);
    this.#limitSet = { ...this.#lookUpSet, onStoreError };

    const logger = options.logger ?? { warn: (line: string): unknown => this.#logger.warn(line) };
    const settings = toRemoteSettings('RedisStore', { timeout, processes, logger, clock }, [], nodeTimers);
    const send: SendRouted = (command, key) => this.sendCommand({ key, isReadOnly: false, command });
    const driver = sendCommandDriver(send, (options as Senders).sendCommandCluster !== undefined);
    this.#processes = settings.processes;
    this.#counts = new RemoteStore(new RedisBackend(new Connection(driver), prefix), settings);

    // rate-limit-redis ignores what it does not know, so a program that passes more must still run.
    const unknown = Object.keys(options).filter((name) => !OPTIONS.includes(name));
    for (const name of unknown) console.warn(`headgate: RedisStore has no option ${show(name)}.`);
  }

  /** Takes the window from the middleware's options. It sends nothing, so Redis need not be up yet. */
  init({ windowMs, limit, logger = console }: { windowMs: number; limit?: unknown; logger?: Logger }): void {
    // If the limit is a function, any key that has a hit may be spent.
    this.#lookUpSet = { ...countingLimitSet(windowMs), spentAt: Number(limit) || 1 };
    this.#limitSet = { ...this.#lookUpSet, onStoreError: this.#policy };
    this.#logger = logger;
    this.windowMs = windowMs;
  }

  /** The name under which a key is counted. A subclass can override it, such as to keep tenants apart. */
  prefixKey(key: string): string {
    return `${this.prefix}${String(key)}`;
  }

  /** The key's count, if it has one. In an outage, it is the last count that this process knows. */
  async get(key: string): Promise<ClientRateLimitInfo | undefined> {
    const claim = this.#claimOn(this.#lookUpSet, key);
    await this.#decrements.get(claim.key);
    return foundIn((await this.#counts.decide([claim], false))[0], Date.now());
  }

  /** Counts a hit. The reset time is on this process's clock, however far that is from Redis's. */
  async increment(key: string): Promise<ClientRateLimitInfo> {
    const claim = this.#claimOn(this.#limitSet, key);
    if (this.#decrements.size > 0) await this.#decrements.get(claim.key);
    const [result] = await this.#counts.decide([claim], true);
    if (result.decidedBy !== undefined) return this.#countInOutage(claim, result);
    this.#outageHits.forget(claim.key);
    return countOf(result.limits[0], Date.now());
  }

  /** Takes a hit back, never below 0. */
  async decrement(key: string): Promise<void> {
    const claim = this.#claimOn(this.#lookUpSet, key);
    const outageHit = this.#outageHits.take(claim.key, Date.now());
    if (outageHit !== undefined) return outageHit.reservation?.adjust(0);
    const peeking = Promise.resolve(this.#counts.decide([claim], false));
    const decrementing = peeking.then(([result]) => this.#counts.adjust(claim, 0, clearTimes(result)));
    this.#decrements.set(claim.key, decrementing);
    await decrementing.finally(() => {
      if (this.#decrements.get(claim.key) === decrementing) this.#decrements.delete(claim.key);
    });
  }

  /** Forgets a key. Rejects while Redis cannot be reached. */
  async resetKey(key: string): Promise<void> {
    const claim = this.#claimOn(this.#limitSet, key);
    await this.#counts.reset(claim.limitSet, claim.key);
    this.#outageHits.forget(claim.key);
  }

  /** Adds a listener for `'down'`, `'up'` or `'error'`, and returns the function that removes it. */
  on<Name extends keyof StoreEvents>(name: Name, listener: Listener<StoreEvents[Name]>): () => void {
    return this.#counts.on(name, listener);
  }

  /** Says whether Redis is counting, for a health check. */
  status(): StoreStatus {
    return this.#counts.status();
  }

  /** Writes the hits that this process still owes Redis. Calling it is optional, and your client stays open. */
  async close(): Promise<void> {
    await Promise.all(this.#decrements.values());
    await this.#counts.close();
  }

  /** express-rate-limit's name for `close`. */
  shutdown(): Promise<void> {
    return this.close();
  }

  #claimOn(limitSet: LimitSet, key: string): Claim {
    // Unless a subclass names keys in its own way, adding the prefix and taking it off again is spared.
    if (this.prefixKey === DEFAULT_PREFIX_KEY && this.prefix === this.#root) return hitOn(limitSet, key);
    const name = String(this.prefixKey(key));
    return hitOn(limitSet, name.startsWith(this.#root) ? name.slice(this.#root.length) : name);
  }

  #countInOutage({ key }: Claim, { decidedBy, limits: [result], reservation }: StoreResult): ClientRateLimitInfo {
    if (decidedBy === 'deny') throw unavailable(result.retryAfterMs);
    const now = Date.now();
    const windowEndsAt = now + (decidedBy === 'allow' ? this.windowMs : result.resetAfterMs);
    this.#outageHits.add(key, { reservation, windowEndsAt });
    // The fallback counts each hit once for every process. The hit that is being decided needs room only for itself.
    const totalHits = Math.max(1, countOf(result, now).totalHits - this.#processes + 1);
    return { totalHits, resetTime: new Date(windowEndsAt) };
  }
}

const DEFAULT_PREFIX_KEY = RedisStore.prototype.prefixKey;

/** The error under `'deny'`. Express answers with its `status` and `headers`. */
function unavailable(retryAfterMs: number): HeadgateError {
  const error = new HeadgateError('STORE_UNAVAILABLE', "Redis is unavailable, and onStoreError is 'deny'.");
  return Object.assign(error, { status: 503, headers: { 'Retry-After': String(Math.ceil(retryAfterMs / 1000)) } });
}
