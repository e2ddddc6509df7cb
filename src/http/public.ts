// What every adapter exports besides its own `rateLimit`.

export { addressKey } from './address.js';
export { type ApiKeysOptions, apiKeys } from './api-keys.js';
export type { Controls, PeekDecision, Subject } from './controls.js';
export type { Description, LimitsDescription, RuleDescription } from './describe.js';
export type { RateLimitEvents, RequestEvent, RuleResult } from './events.js';
export type { HeaderStyle } from './headers.js';
export { problemDetails, type Reply, type ReplyOptions, reply } from './refusal.js';
export type {
  Caller,
  ExemptOptions,
  HttpDecision,
  RateLimitOptions,
  RefusalContext,
  RequestContext,
  ResponseContext,
  RuleOptions,
} from './types.js';
