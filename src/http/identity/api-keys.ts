import { Cache } from '../../common/cache.js';
import { invalid } from '../../common/errors.js';
import type { MaybePromise } from '../../common/maybe-promise.js';
import { checkFunction, checkOptions } from '../../common/options.js';
import { decideOne } from '../../limiter/decide.js';
import { limitSetCache } from '../../limiter/limit-set.js';
import type { LimiterDecision } from '../../limiter/limiter-decision.js';
import type { LimitSpec } from '../../limits/spec.js';
import { memoryStore } from '../../stores/memory/index.js';
import { readCredential } from '../reader.js';
import type { Caller, Nothing, RequestContext } from '../types.js';
import { toHeaderName } from '../user-input.js';
import { keyClient } from './client-key.js';
import type { CallerFinder } from './recognize.js';

/** Options of {@link apiKeys}. */
export interface ApiKeysOptions {
  /** Finds the caller that a key belongs to, or gives nothing. */
  lookup: (key: string) => Caller | Nothing | PromiseLike<Caller | Nothing>;
  /** The header that carries the key. `'x-api-key'` by default; from `'authorization'`, `Bearer` is dropped. */
  header?: string;
  /** How many lookups that find nothing one address may cause in each process. `'20/1m'` by default. */
  misses?: LimitSpec;
}

const MAX_REMEMBERED = 100_000;

/**
 * An `identify` that looks API keys up, and that made-up keys cannot flood. An address that has used up its
 * `misses` is anonymous, without a lookup, unless its key has been found before. No answer is cached, so a
 * revoked key or a changed tier applies at once.
 *
 * @example
 * rateLimit({ identify: apiKeys({ lookup: (key) => accounts.findByKey(key) }), limit: '20/1m', tiers })
 */
export function apiKeys(
  options: ApiKeysOptions,
): (request: unknown, context: RequestContext) => MaybePromise<Caller | Nothing> {
  checkOptions('apiKeys', options, ['lookup', 'header', 'misses']);
  const { lookup, header = 'x-api-key', misses = '20/1m' } = options;
  checkFunction('lookup', lookup);
  const name = toHeaderName('header', header);
  const store = memoryStore({ maxKeys: MAX_REMEMBERED });
  const limitSet = limitSetCache({ name: 'misses', store, onStoreError: 'fallback' })(misses, 'misses');
  if (limitSet.hasSlots) throw invalid('INVALID_LIMIT', 'misses', misses, "Pass a rate, such as '20/1m'.");
  /** Digests of the keys that were found. */
  const found = new Cache<true>(MAX_REMEMBERED);
  const inFlight = new Map<string, Promise<Caller | Nothing>>();

  async function find(key: string, digest: string, miss: LimiterDecision | undefined): Promise<Caller | Nothing> {
    const caller = await lookup(key);
    found.delete(digest);
    if (!caller) return undefined;
    if (miss !== undefined) miss.adjust(0);
    found.set(digest, true);
    return caller;
  }

  function identify(_request: unknown, context: RequestContext): MaybePromise<Caller | Nothing> {
    const key = readCredential(name, context.header(name));
    if (!key) return undefined;
    const digest = keyClient(key);
    const running = inFlight.get(digest);
    if (running !== undefined) return running;
    // Charged before the lookup and refunded after, so that parallel guesses cannot slip through.
    const miss = found.get(digest) ? undefined : (decideOne(limitSet, context.address, 1, true) as LimiterDecision);
    if (miss?.allowed === false) return undefined;
    const finding = find(key, digest, miss).finally(() => inFlight.delete(digest));
    inFlight.set(digest, finding);
    return finding;
  }

  return Object.assign(identify, { source: 'application', findCaller: (key) => lookup(key) } satisfies CallerFinder);
}
