import type { Duration } from '../../common/duration.js';
import { isNot } from '../../common/errors.js';
import { toName, wholeNumber } from '../../common/options.js';
import type { StoreLogger } from '../remote/health.js';
import { type SharedStoreOptions, toRemoteSettings } from '../remote/options.js';
import { RemoteStore } from '../remote/store.js';
import type { Store } from '../store.js';
import { DurableObjectBackend } from './backend.js';
import type { ObjectNamespace } from './platform.js';

export { RateLimitObject } from './object.js';
export type { ObjectNamespace, StoreLogger };

/** Options of {@link durableObjectStore}. */
export interface DurableObjectStoreOptions extends SharedStoreOptions {
  /** The binding of `RateLimitObject`, such as `env.LIMITS`. */
  namespace: ObjectNamespace;
  /** How many objects the keys are spread over, up to 1,024. 64 by default. A change starts all counts again. */
  objects?: number;
  /** Starts the names of the objects. Stores with different prefixes share no counts. `'headgate:'` by default. */
  prefix?: string;
  /** How long an object may stay silent before `onStoreError` decides. `'1s'` by default. */
  timeout?: Duration;
}

/** An object can be on another continent, and may have to be started first. */
const TIMEOUT_MS = 1000;

/**
 * Keeps counts in Cloudflare's Durable Objects, so that all instances of a worker share each limit.
 * Make it once, at module level.
 *
 * @example
 * import { env } from 'cloudflare:workers';
 * const store = durableObjectStore({ namespace: env.LIMITS });
 */
export function durableObjectStore(options: DurableObjectStoreOptions): Store {
  const settings = toRemoteSettings('durableObjectStore', options, ['namespace', 'objects', 'prefix']);
  const { namespace, objects = 64, prefix = 'headgate:', timeout } = options;
  if (typeof namespace?.idFromName !== 'function') {
    const remedy = 'Pass the binding of RateLimitObject, such as env.LIMITS.';
    throw isNot('INVALID_OPTION', 'namespace', namespace, 'a Durable Object namespace', remedy);
  }
  const count = wholeNumber('INVALID_OPTION', 'objects', objects, 1, 1024);
  const backend = new DurableObjectBackend(namespace, toName('prefix', prefix), count);
  return new RemoteStore(backend, timeout === undefined ? { ...settings, timeoutMs: TIMEOUT_MS } : settings);
}
