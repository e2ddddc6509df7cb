import { addressKey, type RateLimitMiddleware } from 'headgate/express';
import { emailOf } from './login.js';

/** Lets a user who is locked out at `address` try again at once. */
export async function unlock(guard: RateLimitMiddleware, email: string, address: string): Promise<void> {
  const account = emailOf({ body: { email } });
  await guard.reset('address', { address });
  await guard.reset('pair', `${addressKey(address)} ${account}`);
  await guard.reset('account', account);
}
