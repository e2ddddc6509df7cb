import { afterEach, beforeEach, vi } from 'vitest';

export const START = Date.parse('2027-03-01T12:00:00.300Z');
export const URL_A = 'https://a.example/items';

export function useFakeTime() {
  beforeEach(() => {
    vi.useFakeTimers({ now: START, toFake: ['setTimeout', 'clearTimeout', 'Date', 'performance'] });
  });
  afterEach(() => {
    vi.useRealTimers();
    vi.restoreAllMocks();
  });
}

export const reply = (status, headers = {}) => new Response(null, { status, headers });

/** A `fetch` that answers with `answer(n, input, init)` after `latencyMs`, and notes when each call came. */
export function fakeServer(answer, latencyMs = 0) {
  const times = [];
  const startedAt = Date.now();
  async function fetch(input, init) {
    const response = answer(times.push(Date.now() - startedAt) - 1, input, init);
    if (latencyMs > 0) await new Promise((resolve) => setTimeout(resolve, latencyMs));
    return response;
  }
  return { fetch, times };
}

/** Runs the clock until `promise` has settled. */
export async function finished(promise) {
  promise.catch(() => {});
  await vi.runAllTimersAsync();
  return promise;
}

export const times = (count, call) => Promise.all(Array.from({ length: count }, (_, index) => call(index)));
