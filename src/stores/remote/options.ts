import { type Clock, toClock } from '../../common/clock.js';
import { type Duration, parseDuration } from '../../common/duration.js';
import { checkFunction, checkOptions, wholeNumber } from '../../common/options.js';
import type { StoreLogger } from './health.js';
import type { RemoteSettings } from './store.js';
import { platformTimers } from './timers.js';

/** The options that every shared store takes. */
export interface SharedStoreOptions {
  /** How long the store may stay silent before `onStoreError` decides. `'250ms'` by default. */
  timeout?: Duration;
  /** How many processes share the limits. In an outage, each admits that fraction of what is left. 1 by default. */
  processes?: number;
  /** Gets one line when the store goes down, and one when it is back. `console` by default. */
  logger?: StoreLogger;
  /** The time in epoch milliseconds, for tests. By default the store's own, on which all processes agree. */
  clock?: Clock;
}

/** Checks the options of the store that `owner` makes. `own` names those that `owner` reads itself. */
export function toRemoteSettings(
  owner: string,
  options: SharedStoreOptions,
  own: readonly string[],
  timers = platformTimers,
): RemoteSettings {
  checkOptions(owner, options, [...own, 'timeout', 'processes', 'logger', 'clock']);
  const { timeout = '250ms', processes = 1, logger = console, clock } = options;
  checkFunction('logger.warn', logger?.warn);
  return {
    timeoutMs: parseDuration('timeout', timeout),
    processes: wholeNumber('INVALID_OPTION', 'processes', processes, 1, 1e6),
    logger,
    clock: clock === undefined ? undefined : toClock(clock),
    timers,
  };
}
