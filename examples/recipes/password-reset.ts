import type { Store } from 'headgate';
import { type RateLimitMiddleware, rateLimit } from 'headgate/express';
import { emailOf } from './login.js';

/** Three reset e-mails an hour from one address, and three to one inbox. Mount it after the body parser. */
export function passwordReset(store: Store): RateLimitMiddleware {
  return rateLimit({
    name: 'password-reset',
    store,
    onStoreError: 'deny',
    headers: false, // they would tell a stranger that someone has asked for a reset
    rules: [
      { name: 'address', limit: '3/1h' },
      { name: 'email', limit: '3/1h', key: emailOf },
    ],
  });
}
