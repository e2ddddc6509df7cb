import type { Request } from 'express';
import { invalid, isNot } from '../common/errors.js';
import { checkFunction } from '../common/options.js';
import { DEFAULT_IPV6_PREFIX } from '../http/identity/address.js';
import { checkSetUp } from './checks.js';
import { defaultIdentifier } from './headers.js';
import { DEFAULT_WINDOW_MS } from './hits.js';
import { ipKeyGenerator, toSubnet } from './ip-key.js';
import { MemoryStore } from './memory-store.js';
import type { AugmentedRequest, LegacyStore, Options, Store } from './types.js';

/** The options with their defaults, and a store that answers by promise. */
export interface Settings extends Options {
  store: Store;
}

/** Fills the defaults in, and checks the result. */
export function toSettings(passed: Partial<Options>): Settings {
  if (typeof passed !== 'object' || passed === null) {
    throw invalid('INVALID_OPTION', "rateLimit's options", passed, 'Pass an object, such as { limit: 100 }.');
  }
  const given: Partial<Options> = Object.fromEntries(Object.entries(passed).filter(([, value]) => value !== undefined));
  const defaults = defaultsFor(() => settings);
  const limit = given.limit ?? given.max ?? defaults.limit;
  const settings: Settings = {
    ...defaults,
    ...given,
    windowMs: toWindowMs(given.windowMs ?? defaults.windowMs),
    limit: typeof limit === 'function' ? limit : toLimit(limit),
    legacyHeaders: given.legacyHeaders ?? given.headers ?? defaults.legacyHeaders,
    standardHeaders: given.standardHeaders === true ? 'draft-6' : (given.standardHeaders ?? false),
    store: toStore(given.store ?? new MemoryStore()),
    validate: given.validate ?? defaults.validate,
  };
  for (const name of ['handler', 'keyGenerator', 'skip', 'requestWasSuccessful'] as const)
    checkFunction(name, settings[name]);
  for (const level of ['error', 'warn'] as const) checkFunction(`logger.${level}`, settings.logger?.[level]);
  if (typeof settings.ipv6Subnet !== 'function') toSubnet(settings.ipv6Subnet);
  checkSetUp(given, settings, [...Object.keys(defaults), 'store', 'max', 'headers']);
  return settings;
}

function defaultsFor(settings: () => Settings): Omit<Options, 'store'> {
  return {
    windowMs: DEFAULT_WINDOW_MS,
    limit: 5,
    message: 'Too many requests, please try again later.',
    statusCode: 429,
    async handler(request, response): Promise<void> {
      const { statusCode, message } = settings();
      response.status(statusCode);
      const body: unknown = typeof message === 'function' ? await message(request, response) : message;
      if (!response.writableEnded) response.send(body);
    },
    retryAfter: undefined,
    legacyHeaders: true,
    standardHeaders: false,
    identifier(request: Request): string {
      const { requestPropertyName, windowMs } = settings();
      return defaultIdentifier((request as AugmentedRequest)[requestPropertyName].limit, windowMs);
    },
    keyGenerator(request, response): string | Promise<string> {
      const { ipv6Subnet } = settings();
      const ip = (request.ip ?? request.socket?.remoteAddress) as string;
      if (typeof ipv6Subnet !== 'function') return ipKeyGenerator(ip, ipv6Subnet);
      if (!ip?.includes(':')) return ipKeyGenerator(ip);
      return Promise.resolve(ipv6Subnet(request, response)).then((bits) => ipKeyGenerator(ip, bits));
    },
    ipv6Subnet: DEFAULT_IPV6_PREFIX,
    skip: () => false,
    skipFailedRequests: false,
    skipSuccessfulRequests: false,
    requestWasSuccessful: (_, response) => response.statusCode < 400,
    passOnStoreError: false,
    requestPropertyName: 'rateLimit',
    validate: true,
    logger: console,
  };
}

/** Programs pass numbers straight from the environment. */
function toNumber(value: unknown): number {
  return typeof value === 'number' || (typeof value === 'string' && value.trim() !== '') ? Number(value) : Number.NaN;
}

function toWindowMs(value: unknown): number {
  const windowMs = toNumber(value);
  if (windowMs >= 1 && windowMs < Infinity) return windowMs;
  throw invalid('INVALID_OPTION', 'windowMs', value, 'Pass a number of milliseconds, from 1.');
}

/** The limit, checked. No count is above one that is not a number, so it would turn limiting off. */
export function toLimit(value: unknown): number {
  const limit = toNumber(value);
  if (!Number.isNaN(limit)) return limit;
  throw invalid('INVALID_LIMIT', 'limit', value, 'Pass a number of requests, or a function that gives one.');
}

function toStore(store: Store | LegacyStore): Store {
  const { increment, incr, decrement, resetKey } = store as Partial<Store & LegacyStore>;
  if ([increment ?? incr, decrement, resetKey].some((method) => typeof method !== 'function')) {
    throw isNot('INVALID_OPTION', 'store', store, 'a store', 'Pass an object with increment, decrement and resetKey.');
  }
  return increment === undefined ? overCallbacks(store as LegacyStore) : (store as Store);
}

function overCallbacks(store: LegacyStore): Store {
  return {
    increment: (key) =>
      new Promise((resolve, reject) => {
        store.incr(key, (error, totalHits, resetTime) => (error ? reject(error) : resolve({ totalHits, resetTime })));
      }),
    decrement: (key) => store.decrement(key),
    resetKey: (key) => store.resetKey(key),
  };
}
