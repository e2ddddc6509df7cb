export type { Clock } from './common/clock.js';
export type { Duration } from './common/duration.js';
export { type ErrorCode, HeadgateError } from './common/errors.js';
export { type ConsumeEntry, consumeAll } from './limiter/consume-all.js';
export type { Decision, LimitStatus, Reason } from './limiter/decision.js';
export type { Key } from './limiter/input.js';
export { createLimiter } from './limiter/limiter.js';
export type {
  Attempt,
  BlocksOptions,
  CallOptions,
  DecisionEvent,
  KeyBlock,
  Limiter,
  LimiterEvents,
  LimiterOptions,
  SettleEvent,
  WaitOptions,
} from './limiter/types.js';
export { type CalendarQuotaOptions, calendarQuota } from './limits/calendar-quota.js';
export { type ConcurrencyOptions, concurrency } from './limits/concurrency.js';
export { type FixedWindowOptions, fixedWindow } from './limits/fixed-window.js';
export type { AlgorithmName, Limit, WindowOptions } from './limits/limit.js';
export { slidingWindow } from './limits/sliding-window.js';
export { slidingWindowCounter } from './limits/sliding-window-counter.js';
export { slidingWindowLog } from './limits/sliding-window-log.js';
export type { LimitSpec } from './limits/spec.js';
export { type TokenBucketOptions, tokenBucket } from './limits/token-bucket.js';
export type { StoreErrorPolicy } from './stores/call.js';
export { type MemoryStoreOptions, memoryStore } from './stores/memory/index.js';
export type { Store, StoreEvents, StoreStatus } from './stores/store.js';
