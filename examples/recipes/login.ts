import type { Request } from 'express';
import type { Store } from 'headgate';
import { type RateLimitMiddleware, rateLimit } from 'headgate/express';

/** The account that a login names. Look the user up by this too, so that no other spelling reaches it. */
export function emailOf({ body }: Pick<Request, 'body'>): string {
  const email: unknown = body?.email ?? '';
  // JSON can hold any value here. All that are not text share one counter, and none can make this throw.
  if (typeof email !== 'string') return 'invalid';
  // Databases and mail servers take `ⓣest` for `test`, and ignore invisible characters.
  return email
    .normalize('NFKC')
    .replace(/\p{Default_Ignorable_Code_Point}/gu, '')
    .trim()
    .toLowerCase();
}

/** Slows password guessing, from one address or from many. Mount it after the body parser. */
export function loginGuard(store: Store): RateLimitMiddleware {
  return rateLimit({
    name: 'login',
    store,
    onStoreError: 'deny',
    headers: false, // they would tell a stranger how often an account has failed
    rules: [
      { name: 'address', limit: '20/15m' },
      {
        name: 'pair',
        limit: '5/15m',
        key: (req, { address }) => `${address} ${emailOf(req)}`,
        count: 'failures',
        lockout: ['15m', '1h', '1d'],
      },
      { name: 'account', limit: '100/1h', key: emailOf, count: 'failures' },
    ],
  });
}
