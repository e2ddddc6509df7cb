import type { MiddlewareOptions, RuleList } from '../http/types.js';

/** A policy file as options for `rateLimit`, on any framework. Spread it to add a `store`, or any other option. */
export type Policy = MiddlewareOptions & RuleList & { name: string };
