export * from '../../http/public.js';
export { RateLimit, SkipRateLimit } from './decorators.js';
export { rateLimit } from './guard.js';
export {
  type AsyncOptions,
  type Binding,
  type NestOptions,
  RATE_LIMIT,
  RateLimitGuard,
  RateLimitModule,
} from './module.js';
export { type NestRequest, type NestResponse, RateLimitException } from './platform.js';
