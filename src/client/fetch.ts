import { Cache } from '../common/cache.js';
import { discard, type Fetch, type FetchCall, mayResend, toCall } from './call.js';
import { readAdvice } from './headers.js';
import { type FetchOptions, type FetchSettings, toSettings } from './options.js';
import { Pacer } from './pacer.js';
import type { Feedback } from './quota-estimate.js';
import { SECOND_MS } from './reset-time.js';
import { startWait } from './wait.js';

/** Bounds the memory of a program that keeps calling new origins. The least recently called are forgotten. */
const MAX_SCOPES = 1000;

/**
 * Makes a `fetch` that stays within the limits that servers announce, and retries refusals where that is safe.
 * Its calls share what they learn, so make one and use it everywhere. When it gives up, it returns a refusal.
 *
 * @example
 * const fetch = createFetch({ maxWait: '30s' });
 * const responses = await Promise.all(urls.map((url) => fetch(url)));
 */
export function createFetch(options: FetchOptions = {}): Fetch {
  const settings = toSettings(options);
  const pacers = new Cache<Pacer>(MAX_SCOPES);

  function pacerOf({ url, method, headers }: FetchCall): Pacer {
    const scope = settings.scope({ url, method, headers });
    const pacer = pacers.get(scope) ?? new Pacer();
    pacers.set(scope, pacer);
    return pacer;
  }

  return async (input, init) => {
    const call = toCall(input, init);
    return complete(call, pacerOf(call), settings);
  };
}

/** Sends the call until it is not refused, or may not be sent again. */
async function complete(call: FetchCall, pacer: Pacer, settings: FetchSettings): Promise<Response> {
  const { url, method, headers, signal } = call;
  let leftMs = settings.maxWaitMs;
  let waitingSince = performance.now();
  let leastWaitMs = 0;
  for (let attempt = 1; ; attempt++) {
    const maxWaitMs = waitingSince + leftMs - performance.now();
    const maySend = await pacer.turn({ maxWaitMs, leastWaitMs, refusals: attempt - 1, signal });
    if (!maySend) return notSent(url, pacer.resetAfterMs);
    leftMs -= performance.now() - waitingSince;
    const [response, feedback] = await send(call, pacer, settings.fetch);
    if (!feedback.refused || attempt === settings.maxAttempts || !mayResend(call, response)) return response;

    const waitMs = retryWaitMs(feedback, attempt, settings);
    if (waitMs > leftMs) return response;
    discard(response);
    settings.onRetry({ url, method, headers, status: response.status, attempt, waitMs });
    waitingSince = performance.now();
    // Retry-After applies to the whole origin, so the call waits in the pacer's queue. A backoff applies to it alone.
    leastWaitMs = feedback.retryAfterMs ?? 0;
    if (leastWaitMs === 0) await startWait(waitMs, signal).over;
  }
}

/** Sends a call whose turn has come, and tells the pacer how it went. */
async function send(call: FetchCall, pacer: Pacer, fetch: Fetch): Promise<[Response, Feedback]> {
  const sentAt = performance.now();
  let feedback: Feedback | undefined;
  try {
    const response = await call.send(fetch);
    feedback = { ...readAdvice(response, Date.now()), sentAt };
    return [response, feedback];
  } finally {
    pacer.finish(feedback);
  }
}

/** The response to a call that was given up, because the server's limit left it no room within `maxWait`. */
function notSent(url: URL, resetAfterMs: number): Response {
  const detail = "The call was not sent: the server's rate limit left no room for it within maxWait.";
  const response = new Response(JSON.stringify({ title: 'Too Many Requests', status: 429, detail }), {
    status: 429,
    statusText: 'Too Many Requests',
    headers: {
      'Content-Type': 'application/problem+json',
      'Retry-After': String(Math.max(1, Math.ceil(resetAfterMs / SECOND_MS))),
      'Headgate-Not-Sent': 'true',
    },
  });
  return Object.defineProperty(response, 'url', { value: url.href });
}

/** The wait that the server asked for. Otherwise exponential backoff with full jitter, and at least until the reset. */
function retryWaitMs({ retryAfterMs, quota }: Feedback, attempt: number, settings: FetchSettings): number {
  if (retryAfterMs !== undefined) return retryAfterMs;
  const ceilingMs = Math.min(settings.maxBackoffMs, settings.backoffMs * 2 ** (attempt - 1));
  return Math.max(Math.random() * ceilingMs, quota?.remaining === 0 ? quota.resetAfterMs : 0);
}
