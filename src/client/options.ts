import { type Duration, parseDuration } from '../common/duration.js';
import { checkFunction, checkOptions, wholeNumber } from '../common/options.js';
import type { Fetch } from './call.js';

/** A call, as `scope` and `onRetry` see it. */
export interface CallInfo {
  readonly url: URL;
  /** In upper case. */
  readonly method: string;
  readonly headers: Headers;
}

/** A refusal that is about to be retried. */
export interface RetryEvent extends CallInfo {
  /** 429, 503 or 403. */
  readonly status: number;
  /** The attempt that was refused, from 1. */
  readonly attempt: number;
  /** The least wait before the next. */
  readonly waitMs: number;
}

/** Options of `createFetch`. */
export interface FetchOptions {
  /** The most times that a call is sent, the first included. 5 by default. */
  maxAttempts?: number;
  /** The longest that a call is held back in all, by pacing and between attempts. `'2m'` by default. */
  maxWait?: Duration;
  /** Without `Retry-After`, the first wait is a random part of this, which then doubles. `'500ms'` by default. */
  backoff?: Duration;
  /** Where the doubling stops. `'30s'` by default. */
  maxBackoff?: Duration;
  /** Names the quota that a call spends, for an API with one for each token or route. The origin by default. */
  scope?: (call: CallInfo) => string;
  /** Called before the wait of each retry. If it throws, the call rejects with that error. */
  onRetry?: (event: RetryEvent) => void;
  /** What sends the calls. The global `fetch` by default. */
  fetch?: Fetch;
}

/** The options, checked and with their defaults. */
export interface FetchSettings extends Required<Pick<FetchOptions, 'maxAttempts' | 'scope' | 'onRetry' | 'fetch'>> {
  maxWaitMs: number;
  backoffMs: number;
  maxBackoffMs: number;
}

const OPTIONS = ['maxAttempts', 'maxWait', 'backoff', 'maxBackoff', 'scope', 'onRetry', 'fetch'];
const MAX_ATTEMPTS = 1000;

/** Checks the options. */
export function toSettings(options: FetchOptions): FetchSettings {
  checkOptions('createFetch', options, OPTIONS);
  const { maxAttempts = 5, maxWait = '2m', backoff = '500ms', maxBackoff = '30s' } = options;
  // The global is read now, so that `globalThis.fetch = createFetch()` does not call itself.
  const { scope = originOf, onRetry = (): void => {}, fetch = globalThis.fetch } = options;
  for (const [name, value] of Object.entries({ scope, onRetry, fetch })) checkFunction(name, value);
  return {
    maxAttempts: wholeNumber('INVALID_OPTION', 'maxAttempts', maxAttempts, 1, MAX_ATTEMPTS),
    maxWaitMs: parseDuration('maxWait', maxWait, 0),
    backoffMs: parseDuration('backoff', backoff),
    maxBackoffMs: parseDuration('maxBackoff', maxBackoff),
    scope,
    onRetry,
    fetch,
  };
}

function originOf({ url }: CallInfo): string {
  return url.origin;
}
