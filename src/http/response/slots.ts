import type { LimiterDecision } from '../../limiter/limiter-decision.js';
import { isConcurrency } from '../../limits/concurrency.js';
import type { RequestWatcher } from './lifecycle.js';

/**
 * Releases the slots of one rule's part when its request ends. A client that hangs up does not stop the handler, so its
 * slots stay taken until the handler answers, or for `ttl`. Otherwise hanging up would be a way to start more work.
 */
export function slotWatcher(part: LimiterDecision): RequestWatcher<unknown> {
  let handlerTimeoutMs = 0;
  for (const limit of part.limitSet.limits) {
    if (isConcurrency(limit)) handlerTimeoutMs = Math.max(handlerTimeoutMs, limit.ttlMs);
  }
  return { onEnd: () => part.release(), handlerTimeoutMs };
}
