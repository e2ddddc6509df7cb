import { invalid } from '../common/errors.js';
import type { Controls } from '../http/controls.js';
import type { Decision } from '../limiter/decision.js';
import type { LimiterDecision } from '../limiter/limiter-decision.js';
import type { Limiter } from '../limiter/types.js';

/** What makes decisions: a limiter, or any adapter's `rateLimit` middleware. */
export type Source = Limiter | Controls;

/** Starts to listen to a source. Returns the function that stops that. */
export type Watch = (source: Source) => () => void;

/** One source or several, as a checked list without repeats. */
export function toSources(given: Source | readonly Source[]): Source[] {
  const sources = [...new Set([given].flat())];
  if (sources.length > 0 && sources.every((source) => typeof source?.store?.status === 'function')) return sources;
  const remedy = 'Pass what rateLimit() or createLimiter() returns, or an array of those.';
  throw invalid('INVALID_OPTION', 'source', given, remedy);
}

/** Whether the source is middleware. */
export function isMiddleware(source: Source): source is Controls {
  return 'describe' in source;
}

/** The limiter's own part of a decision. It differs from the whole only after `consumeAll`. */
export function ownPart({ name }: Limiter, key: string, decision: Decision): Decision {
  return (decision as LimiterDecision).parts.find((part) => part.name === name && part.key === key) ?? decision;
}

/** One function that calls each of `stops`, once. */
export function stopAll(stops: (() => void)[]): () => void {
  return () => {
    for (const stop of stops.splice(0)) stop();
  };
}
