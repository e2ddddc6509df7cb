import { type Duration, parseDuration } from '../common/duration.js';
import { invalid, show } from '../common/errors.js';
import { checkFunction } from '../common/options.js';
import { expectOutage } from '../limiter/failure.js';
import { RedisStore as Counts, type RedisSettings } from '../stores/redis/store.js';
import type { Claim, Decider } from '../stores/store.js';
import { countingLimitSet, countOf, DEFAULT_WINDOW_MS, foundIn, hitOn, storedKey, windowEndOf } from './hits.js';
import { connectionOver, type SendCommandClusterFn, type SendCommandFn } from './send-command.js';
import { SpentKeys } from './spent-keys.js';
import type { ClientRateLimitInfo, Logger, Store } from './types.js';

/** Options of {@link RedisStore}. It takes one of `sendCommand` and `sendCommandCluster`. */
export type RedisStoreOptions = ({ sendCommand: SendCommandFn } | { sendCommandCluster: SendCommandClusterFn }) & {
  /** Starts every key. `'rl:'` by default. */
  prefix?: string;
  /** How long Redis may stay silent before this process counts by itself. `'250ms'` by default. */
  timeout?: Duration;
};

const OPTIONS = ['sendCommand', 'sendCommandCluster', 'prefix', 'timeout'];

/**
 * Counts in Redis, for this package's `rateLimit` or express-rate-limit's. Hits made in one turn of the event loop
 * travel together. While Redis does not answer, each process counts by itself, and no request waits or fails.
 */
export class RedisStore implements Store {
  readonly prefix: string;
  windowMs = DEFAULT_WINDOW_MS;
  readonly #send: SendCommandClusterFn;
  readonly #timeoutMs: number;
  /** Decrements under way. Each takes two round trips, and a later hit on its key must not overtake it. */
  readonly #decrements = new Map<string, Promise<unknown>>();
  #limitSet = countingLimitSet(this.windowMs);
  #spent = new SpentKeys(Infinity);
  #logger: Pick<Logger, 'warn'> = console;
  #counts: Counts;

  constructor(options: RedisStoreOptions) {
    const { prefix = 'rl:', timeout = '250ms' } = options ?? {};
    if (typeof prefix !== 'string') throw invalid('INVALID_OPTION', 'prefix', prefix, "Pass a string, such as 'rl:'.");
    this.prefix = prefix;
    this.#send = senderOf(options ?? {});
    this.#timeoutMs = parseDuration('timeout', timeout);
    this.#counts = this.#open('sendCommandCluster' in options && options.sendCommandCluster !== undefined);
    // rate-limit-redis ignores what it does not know, so a program that passes more must still run.
    const unknown = Object.keys(options).filter((name) => !OPTIONS.includes(name));
    for (const name of unknown) console.warn(`headgate: RedisStore has no option ${show(name)}.`);
  }

  /** Takes the window from the middleware's options. It sends nothing, so Redis need not be up yet. */
  init({ windowMs, limit, logger = console }: { windowMs: number; limit?: unknown; logger?: Logger }): void {
    this.#limitSet = countingLimitSet(windowMs);
    this.#spent = new SpentKeys(typeof limit === 'function' ? Infinity : Number(limit));
    this.#logger = logger;
    this.windowMs = windowMs;
  }

  /** The key's count, if it has one. */
  async get(key: string): Promise<ClientRateLimitInfo | undefined> {
    const claim = hitOn(this.#limitSet, key);
    await this.#decrements.get(claim.key);
    const look = async (counts: Decider): Promise<ClientRateLimitInfo | undefined> =>
      foundIn((await counts.decide([claim], false))[0], Date.now());
    return this.#ask(look, (fallback) => this.#spent.add(claim.key, 0) ?? look(fallback));
  }

  /** Counts a hit. The reset time is on this process's clock, however far that is from Redis's. */
  async increment(key: string): Promise<ClientRateLimitInfo> {
    const claim = hitOn(this.#limitSet, key);
    if (this.#decrements.size > 0) await this.#decrements.get(claim.key);
    // Not through `#ask`: every request comes this way, and is spared its closures and promises.
    const counts = this.#counts;
    try {
      const [{ readings }] = await counts.decide([claim], true);
      return this.#spent.note(claim.key, countOf(readings[0], Date.now()));
    } catch (error) {
      if (this.#worthRepeating(error, counts)) return this.increment(key);
      return this.#spent.add(claim.key, 1) ?? countOf(counts.fallback.decide([claim], true)[0].readings[0], Date.now());
    }
  }

  /** Takes a hit back, never below 0. */
  async decrement(key: string): Promise<void> {
    const claim = hitOn(this.#limitSet, key);
    const wasSpent = this.#spent.add(claim.key, -1) !== undefined;
    const decrementing = this.#ask(
      (counts) => takeBack(counts, claim),
      (fallback) => (wasSpent ? undefined : takeBack(fallback, claim)),
    );
    this.#decrements.set(claim.key, decrementing);
    await decrementing.finally(() => {
      if (this.#decrements.get(claim.key) === decrementing) this.#decrements.delete(claim.key);
    });
  }

  /** Forgets a key. Rejects while Redis cannot be reached. */
  async resetKey(key: string): Promise<void> {
    const counts = this.#counts;
    try {
      await counts.reset(this.#limitSet, storedKey(key));
    } catch (error) {
      if (!this.#worthRepeating(error, counts)) throw error;
      await this.resetKey(key);
    }
    this.#spent.forget(storedKey(key));
  }

  async #ask<Value>(
    onRedis: (counts: Decider) => Promise<Value>,
    inOutage: (fallback: Decider) => Value | Promise<Value>,
  ): Promise<Value> {
    const counts = this.#counts;
    try {
      return await onRedis(counts);
    } catch (error) {
      return this.#worthRepeating(error, counts) ? this.#ask(onRedis, inOutage) : inOutage(counts.fallback);
    }
  }

  /** Whether a call to `counts` failed only because Redis has turned out to be a Cluster. */
  #worthRepeating(error: unknown, counts: Counts): boolean {
    expectOutage(error);
    return counts !== this.#counts;
  }

  /** A `sendCommand` may lead to a Cluster, which shows when it refuses the first batch for spanning slots. */
  #open(sharded: boolean): Counts {
    const warn = (line: string): unknown => counts === this.#counts && this.#logger.warn(line);
    const settings: RedisSettings = { prefix: this.prefix, timeoutMs: this.#timeoutMs, processes: 1, logger: { warn } };
    const send: SendCommandClusterFn = async (details) => {
      try {
        return await this.#send(details);
      } catch (error) {
        if (!sharded && counts === this.#counts && String(error).includes('CROSSSLOT')) this.#counts = this.#open(true);
        throw error;
      }
    };
    const counts: Counts = new Counts(connectionOver(send, sharded), settings);
    return counts;
  }
}

async function takeBack(counts: Decider, claim: Claim): Promise<void> {
  const [verdict] = await counts.decide([claim], false);
  await counts.adjust(claim, 0, windowEndOf(verdict));
}

function senderOf(options: {
  sendCommand?: SendCommandFn;
  sendCommandCluster?: SendCommandClusterFn;
}): SendCommandClusterFn {
  const { sendCommand, sendCommandCluster } = options;
  if (sendCommandCluster === undefined) {
    checkFunction('sendCommand', sendCommand);
    return ({ command }) => sendCommand?.(...command);
  }
  if (sendCommand !== undefined) {
    throw invalid('INVALID_OPTION', 'sendCommand', sendCommand, 'Leave it out when passing sendCommandCluster.');
  }
  checkFunction('sendCommandCluster', sendCommandCluster);
  return sendCommandCluster;
}
