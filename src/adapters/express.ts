import type { NextFunction, Request, Response } from 'express';
import type { MaybePromise } from '../common/maybe-promise.js';
import { type Controls, withControls } from '../http/controls.js';
import { Engine } from '../http/engine.js';
import type { HttpDecision, RateLimitOptions } from '../http/types.js';
import { expressReader } from './express-reader.js';
import { admit, toError } from './node-http.js';

export * from '../http/public.js';

declare global {
  namespace Express {
    interface Request {
      /** Headgate's decision, if a rule applied. */
      rateLimit?: HttpDecision;
    }
  }
}

/** Express middleware, with `peek`, `reset`, `block` and `on`. It leaves a route's own parameter types alone. */
export type RateLimitMiddleware = Controls<Request> &
  (<Params>(request: Request<Params>, response: Response, next: NextFunction) => void);

/**
 * Makes middleware for Express 4 and 5. Wrong options throw here, as a `HeadgateError`.
 *
 * @example
 * app.use('/api', rateLimit({ limit: '100/15m' }));
 */
export function rateLimit(options: RateLimitOptions<Request, Response>): RateLimitMiddleware {
  const engine = new Engine(options, expressReader);
  function headgate<Params>(request: Request<Params>, response: Response, next: NextFunction): void {
    let admitted: MaybePromise<boolean>;
    try {
      admitted = admit(engine, request as Request, response);
    } catch (error) {
      next(toError(error));
      return;
    }
    if (admitted === true) next();
    else if (admitted !== false) {
      admitted.then(
        (passed) => passed && next(),
        (error) => next(toError(error)),
      );
    }
  }
  return withControls(headgate, engine);
}
