import type { Request, Response } from 'express';
import type { Settings } from './options.js';
import type { RateLimitInfo } from './types.js';

/** Takes the request's hit back once it has ended, if `skipFailedRequests` or `skipSuccessfulRequests` covers it. */
export function refundWhenSkipped(request: Request, response: Response, info: RateLimitInfo, settings: Settings): void {
  const { store, logger, skipFailedRequests, skipSuccessfulRequests } = settings;
  const { key } = info;
  const windowEnd = info.resetTime?.getTime() ?? Infinity;
  let ended = false;

  async function end(answered: boolean): Promise<void> {
    if (ended) return;
    ended = true;
    try {
      const succeeded = answered && (await settings.requestWasSuccessful(request, response));
      // A hit from a window that has ended must not come off the next one.
      if ((succeeded ? skipSuccessfulRequests : skipFailedRequests) && Date.now() < windowEnd)
        await store.decrement(key);
    } catch (error) {
      logger.error(error, 'headgate: a request that may have been exempt stays counted.');
    }
  }

  response.on('finish', () => end(true));
  response.on('close', () => end(response.writableEnded));
  response.on('error', () => end(false));
  // The client may have left while the store was asked.
  if (response.closed) void end(response.writableEnded);
}
