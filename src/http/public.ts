// What every adapter exports besides its own `rateLimit`.

export type { ClientBlock, Controls, PeekDecision, Subject } from './controls.js';
export type { RateLimitEvents, RequestEvent, RuleResult, RuleSettleEvent } from './events.js';
export { addressKey } from './identity/address.js';
export { type ApiKeysOptions, apiKeys } from './identity/api-keys.js';
export type { HeaderStyle } from './response/headers.js';
export { problemDetails, type Reply, type ReplyOptions, reply } from './response/refusal.js';
export type { Description, LimitsDescription, RuleDescription } from './rules/describe.js';
export type { Priority } from './shed/queue.js';
export type {
  Caller,
  ExemptOptions,
  HttpDecision,
  Id,
  RateLimitOptions,
  RefusalContext,
  RequestContext,
  ResponseContext,
  RuleOptions,
  ShedOptions,
} from './types.js';
