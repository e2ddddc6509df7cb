import type { IncomingMessage, ServerResponse } from 'node:http';
import { checkFunction } from '../common/options.js';
import { type Controls, withControls } from '../http/controls.js';
import { createEngine } from '../http/engine.js';
import type { RateLimitOptions } from '../http/types.js';
import { admit, type Decidable, nodeReader, nodeResponder } from './shared/node.js';

export * from '../http/public.js';

/** Node's request, with its decision as `rateLimit`. */
export type LimitedRequest = IncomingMessage & Decidable;

/** A request listener, as `createServer` takes. */
export type Handler = (request: LimitedRequest, response: ServerResponse) => unknown;

/** Answers a request for which a callback threw. */
export type ErrorHandler = (error: Error, request: LimitedRequest, response: ServerResponse) => unknown;

/** Wraps request listeners, which share its counters. By default, an error is logged and answered with 500. */
export type RateLimitWrapper = Controls<LimitedRequest> & ((handler: Handler, onError?: ErrorHandler) => Handler);

/**
 * Makes a wrapper for `node:http` listeners. Wrong options throw here, as a `HeadgateError`.
 *
 * @example
 * const limited = rateLimit({ limit: '100/15m' });
 * createServer(limited((request, response) => response.end('Hello'))).listen(3000);
 */
export function rateLimit(options: RateLimitOptions<LimitedRequest, ServerResponse>): RateLimitWrapper {
  const engine = createEngine<LimitedRequest, ServerResponse>(options, nodeReader);
  function limited(handler: Handler, onError = answer500): Handler {
    checkFunction('handler', handler);
    return (request, response) =>
      admit(engine, nodeResponder, request, response, (error) =>
        error === undefined ? handler(request, response) : onError(error, request, response),
      );
  }
  return withControls(limited, engine);
}

const answer500: ErrorHandler = (error, _request, response) => {
  console.error('headgate: a request could not be decided.', error);
  if (!response.headersSent) response.statusCode = 500;
  response.end();
};
