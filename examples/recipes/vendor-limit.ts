import { createLimiter, type Store } from 'headgate';
import { createFetch, type Fetch } from 'headgate/client';

/** A `fetch` for a vendor that allows 10 calls in any second, shared by all the workers that use `store`. */
export function vendorFetch(store: Store): Fetch {
  // The vendor counts a call when it arrives. The extra 200 ms allow for one call travelling slower than a later one.
  const limiter = createLimiter({ name: 'vendor', store, limit: '10/1200ms' });

  // If a call is refused all the same, the client retries it, and the retry waits for the limiter too.
  return createFetch({
    fetch: async (input, init) => {
      const { allowed } = await limiter.wait('account', { signal: init?.signal ?? undefined });
      if (!allowed) throw new Error('Too many calls are waiting for the vendor.');
      return fetch(input, init);
    },
  });
}
