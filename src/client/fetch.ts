import type { Answer } from './allowance.js';
import { type Call, discard, type Fetch, mayResend, toCall } from './call.js';
import { readAdvice } from './headers.js';
import { type FetchOptions, type Settings, toSettings } from './options.js';
import { Pacer } from './pacer.js';
import { startWait } from './wait.js';

/** A page that names ever new origins must not grow the client. The least recently called are forgotten. */
const MAX_SCOPES = 1000;

/**
 * Makes a `fetch` that stays within the limits that servers announce, and retries 429 and 503 where that is safe.
 * Its calls share what they learn, so make one and use it everywhere. When it gives up, it returns the last refusal.
 *
 * @example
 * const fetch = createFetch({ maxWait: '30s' });
 * const responses = await Promise.all(urls.map((url) => fetch(url)));
 */
export function createFetch(options: FetchOptions = {}): Fetch {
  const settings = toSettings(options);
  const pacers = new Map<string, Pacer>();

  function pacerOf({ url, method, headers }: Call): Pacer {
    const scope = settings.scope({ url, method, headers });
    const pacer = pacers.get(scope) ?? new Pacer();
    pacers.delete(scope);
    pacers.set(scope, pacer);
    if (pacers.size > MAX_SCOPES) pacers.delete(pacers.keys().next().value as string);
    return pacer;
  }

  return async (input, init) => {
    const call = toCall(input, init);
    return complete(call, pacerOf(call), settings);
  };
}

/** Sends the call until it is not refused, or may not be sent again. */
async function complete(call: Call, pacer: Pacer, settings: Settings): Promise<Response> {
  const { url, method, headers, signal } = call;
  let leftMs = settings.maxWaitMs;
  let waitingSince = performance.now();
  let leastWaitMs = 0;
  for (let attempt = 1; ; attempt++) {
    const maxWaitMs = waitingSince + leftMs - performance.now();
    await pacer.turn({ maxWaitMs, leastWaitMs, refusals: attempt - 1, signal });
    leftMs -= performance.now() - waitingSince;
    const [response, answer] = await send(call, pacer, settings.fetch);
    if (!answer.refused || attempt === settings.maxAttempts || !mayResend(call, response)) return response;

    const waitMs = retryWaitMs(answer, attempt, settings);
    if (waitMs > leftMs) return response;
    discard(response);
    settings.onRetry({ url, method, headers, status: response.status, attempt, waitMs });
    waitingSince = performance.now();
    // Retry-After holds the whole origin, so it is waited out in line. A backoff is this call's own.
    leastWaitMs = answer.retryAfterMs ?? 0;
    if (leastWaitMs === 0) await startWait(waitMs, signal).over;
  }
}

/** Sends a call whose turn has come, and tells the pacer how it went. */
async function send(call: Call, pacer: Pacer, fetch: Fetch): Promise<[Response, Answer]> {
  const sentAt = performance.now();
  let answer: Answer | undefined;
  try {
    const response = await call.send(fetch);
    const refused = response.status === 429 || response.status === 503;
    answer = { ...readAdvice(response.headers, Date.now()), sentAt, refused };
    return [response, answer];
  } finally {
    pacer.finish(answer);
  }
}

/** What the server asked for, else exponential backoff with full jitter, but not before a spent quota is back. */
function retryWaitMs({ retryAfterMs, quota }: Answer, attempt: number, settings: Settings): number {
  if (retryAfterMs !== undefined) return retryAfterMs;
  const ceilingMs = Math.min(settings.maxBackoffMs, settings.backoffMs * 2 ** (attempt - 1));
  return Math.max(Math.random() * ceilingMs, quota?.remaining === 0 ? quota.resetAfterMs : 0);
}
