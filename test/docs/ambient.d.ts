// The names that every example in the manual may use without defining them.
import type { Express as App } from 'express';
import type { Limiter, Store } from 'headgate';
import type {} from 'headgate/express';
import type { Redis } from 'ioredis';

declare global {
  const app: App;
  const store: Store;
  const client: Redis;
  const limiter: Limiter;

  namespace Express {
    interface Request {
      user?: { id: string; plan: string };
    }
  }
}
