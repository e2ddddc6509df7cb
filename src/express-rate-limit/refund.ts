import type { Request, Response } from 'express';
import { watchNodeResponse } from '../adapters/shared/watch-node.js';
import { Lifecycle, type RequestOutcome } from '../http/response/lifecycle.js';
import type { Settings } from './options.js';
import type { RateLimitInfo } from './types.js';

/** Takes the request's hit back once it has ended, if `skipFailedRequests` or `skipSuccessfulRequests` covers it. */
export function refundWhenSkipped(request: Request, response: Response, info: RateLimitInfo, settings: Settings): void {
  const { store, logger, skipFailedRequests, skipSuccessfulRequests } = settings;
  const { key } = info;
  const windowEnd = info.resetTime?.getTime() ?? Infinity;

  async function onEnd(outcome: RequestOutcome): Promise<void> {
    try {
      const succeeded = outcome === 'finished' && (await settings.requestWasSuccessful(request, response));
      // A hit from a window that has ended must not come off the next one.
      if ((succeeded ? skipSuccessfulRequests : skipFailedRequests) && Date.now() < windowEnd)
        await store.decrement(key);
    } catch (error) {
      logger.error(error, 'headgate: a request that may have been exempt stays counted.');
    }
  }

  const lifecycle = new Lifecycle<Response>();
  lifecycle.watch({ onEnd });
  response.on('error', () => lifecycle.ended('failed'));
  watchNodeResponse(lifecycle, response, response);
}
