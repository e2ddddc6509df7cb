import type { IncomingMessage, ServerResponse } from 'node:http';
import type { NextFunction, Request, Response } from 'express';
import { type Controls, withControls } from '../../http/controls.js';
import { createEngine } from '../../http/engine.js';
import type { HttpDecision, RateLimitOptions } from '../../http/types.js';
import { admit, nodeResponder } from '../shared/node.js';
import { expressReader } from './reader.js';

export * from '../../http/public.js';

declare global {
  namespace Express {
    interface Request {
      /** Headgate's decision, if a rule applied. */
      rateLimit?: HttpDecision;
    }
  }
}

/**
 * Express middleware, with `peek`, `reset`, `block` and `on`. It is typed on Node's request, as body parsers are,
 * so that the handlers beside it keep their route's parameter types.
 */
export type RateLimitMiddleware = Controls<Request> &
  ((request: IncomingMessage, response: ServerResponse, next: NextFunction) => void);

/**
 * Makes middleware for Express 4 and 5. Wrong options throw here, as a `HeadgateError`.
 *
 * @example
 * app.use('/api', rateLimit({ limit: '100/15m' }));
 */
export function rateLimit(options: RateLimitOptions<Request, Response>): RateLimitMiddleware {
  const engine = createEngine(options, expressReader);
  function headgate(request: IncomingMessage, response: ServerResponse, next: NextFunction): void {
    admit<Request, Response>(engine, nodeResponder, request as Request, response as Response, next);
  }
  return withControls(headgate, engine);
}
