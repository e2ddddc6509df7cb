import type { LimitStatus } from '../../limiter/decision.js';
import type { Limit } from '../../limits/limit.js';
import { describeLimit, figure } from '../../policy/describe.js';
import type { UsageMeter } from '../protocol.js';
import { describeWait } from '../words.js';
import { hasUsage, type Measurement, type NameUsage } from './counters.js';

/** A name's usage of each limit, for the page. Of a rule's many routes, only those in use are shown. */
export function describeUsage({ measurements, tierBasis, blockedMs }: NameUsage): UsageMeter[] {
  const isShown = (each: Measurement): boolean => {
    const ofTier = measurements.filter(({ tier }) => tier === each.tier);
    return each.decision.reason !== 'store-error' && (ofTier.some(hasUsage) ? hasUsage(each) : each === ofTier[0]);
  };
  return measurements.filter(isShown).flatMap((measurement) => {
    const { tier, limits, subject, decision } = measurement;
    const condition = tierBasis === 'unknown' ? `If its tier is ${tier ?? 'none of these'}` : undefined;
    const counter = hasUsage(measurement) ? [subject.method, subject.route].filter(Boolean).join(' ') : undefined;
    return limits.map((limit, index) => {
      const status = decision.limits[index];
      const label = [condition, counter, limit.name, describeLimit(limit)].filter(Boolean).join(': ');
      const detail = detailOf(limit, status, blockedMs);
      return { label, used: status.used, limit: status.limit, detail, state: stateOf(status) };
    });
  });
}

function stateOf({ used, limit, soft }: LimitStatus): UsageMeter['state'] {
  if (soft) return used > limit ? 'overage' : 'within';
  return used >= limit ? 'spent' : 'within';
}

function detailOf({ windowMs }: Limit, { used, limit, soft, resetAfterMs }: LimitStatus, blockedMs: number): string {
  const left = `${figure(Math.max(0, limit - used))} of ${figure(limit)}`;
  // A limit on simultaneous requests has no window.
  if (windowMs === 0) return `${left} slots free. A slot comes free when its request ends.`;
  const excess = soft ? `${figure(used - limit)} of overage.` : `${left} left, and ${figure(used - limit)} over.`;
  const balance = used > limit ? excess : `${left} left.`;
  // The store reports the later of two times: when the usage is gone, and when the block ends.
  const isRefillKnown = used > 0 && (blockedMs === 0 || resetAfterMs > blockedMs + 1000);
  return isRefillKnown ? `${balance} Full again in ${describeWait(resetAfterMs)}.` : balance;
}
