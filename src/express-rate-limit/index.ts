export { DAY, HOUR, MINUTE, SECOND } from './headers.js';
export { ipKeyGenerator } from './ip-key.js';
export { MemoryStore } from './memory-store.js';
export { rateLimit, rateLimit as default } from './middleware.js';
export { RedisStore, type RedisStoreOptions } from './redis-store.js';
export type { RedisReply, SendCommandClusterDetails, SendCommandClusterFn, SendCommandFn } from './send-command.js';
export type {
  AugmentedRequest,
  ClientRateLimitInfo,
  DraftHeadersVersion,
  EnabledValidations,
  IncrementCallback,
  IncrementResponse,
  LegacyStore,
  Logger,
  LoggerFn,
  Options,
  RateLimitExceededEventHandler,
  RateLimitInfo,
  RateLimitRequestHandler,
  Store,
  ValueDeterminingMiddleware,
} from './types.js';
