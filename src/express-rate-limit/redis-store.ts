import type { Duration } from '../common/duration.js';
import { invalid, show } from '../common/errors.js';
import { checkFunction } from '../common/options.js';
import { clearTimes } from '../stores/call.js';
import { nodeTimers } from '../stores/node-timers.js';
import { RedisBackend } from '../stores/redis/backend.js';
import { toRemoteSettings } from '../stores/remote/options.js';
import { RemoteStore } from '../stores/remote/store.js';
import { countingLimitSet, countOf, DEFAULT_WINDOW_MS, foundIn, hitOn, storedKey } from './hits.js';
import { connectionOver, type SendCommandClusterFn, type SendCommandFn } from './send-command.js';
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
  /** Decrements under way. Each takes two round trips, and a later hit on its key must not overtake it. */
  readonly #decrements = new Map<string, Promise<unknown>>();
  #limitSet = countingLimitSet(this.windowMs);
  #logger: Pick<Logger, 'warn'> = console;
  readonly #counts: RemoteStore;

  constructor(options: RedisStoreOptions) {
    const { prefix = 'rl:', timeout = '250ms' } = options ?? {};
    if (typeof prefix !== 'string') throw invalid('INVALID_OPTION', 'prefix', prefix, "Pass a string, such as 'rl:'.");
    this.prefix = prefix;
    const send = senderOf(options ?? {});
    const connection = connectionOver(
      send,
      'sendCommandCluster' in options && options.sendCommandCluster !== undefined,
    );
    const logger = { warn: (line: string): unknown => this.#logger.warn(line) };
    const settings = toRemoteSettings('RedisStore', { timeout, logger }, [], nodeTimers);
    this.#counts = new RemoteStore(new RedisBackend(connection, prefix), settings);
    // rate-limit-redis ignores what it does not know, so a program that passes more must still run.
    const unknown = Object.keys(options).filter((name) => !OPTIONS.includes(name));
    for (const name of unknown) console.warn(`headgate: RedisStore has no option ${show(name)}.`);
  }

  /** Takes the window from the middleware's options. It sends nothing, so Redis need not be up yet. */
  init({ windowMs, logger = console }: { windowMs: number; limit?: unknown; logger?: Logger }): void {
    this.#limitSet = countingLimitSet(windowMs);
    this.#logger = logger;
    this.windowMs = windowMs;
  }

  /** The key's count, if it has one. */
  async get(key: string): Promise<ClientRateLimitInfo | undefined> {
    const claim = hitOn(this.#limitSet, key);
    await this.#decrements.get(claim.key);
    return foundIn((await this.#counts.decide([claim], false))[0], Date.now());
  }

  /** Counts a hit. The reset time is on this process's clock, however far that is from Redis's. */
  async increment(key: string): Promise<ClientRateLimitInfo> {
    const claim = hitOn(this.#limitSet, key);
    if (this.#decrements.size > 0) await this.#decrements.get(claim.key);
    const [{ limits }] = await this.#counts.decide([claim], true);
    return countOf(limits[0], Date.now());
  }

  /** Takes a hit back, never below 0. */
  async decrement(key: string): Promise<void> {
    const claim = hitOn(this.#limitSet, key);
    const peeking = Promise.resolve(this.#counts.decide([claim], false));
    const decrementing = peeking.then(([result]) => this.#counts.adjust(claim, 0, clearTimes(result)));
    this.#decrements.set(claim.key, decrementing);
    await decrementing.finally(() => {
      if (this.#decrements.get(claim.key) === decrementing) this.#decrements.delete(claim.key);
    });
  }

  /** Forgets a key. Rejects while Redis cannot be reached. */
  async resetKey(key: string): Promise<void> {
    await this.#counts.reset(this.#limitSet, storedKey(key));
  }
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
