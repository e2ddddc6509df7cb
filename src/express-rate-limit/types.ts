import type { NextFunction, Request, RequestHandler, Response } from 'express';
import type { MaybePromise } from '../common/maybe-promise.js';
import type { CheckName } from './checks.js';

// The names here are express-rate-limit's, so that a program's type imports carry over too.

/** Works a value out from the request. */
export type ValueDeterminingMiddleware<Value> = (request: Request, response: Response) => MaybePromise<Value>;

/** Answers a refused request. */
export type RateLimitExceededEventHandler = (
  request: Request,
  response: Response,
  next: NextFunction,
  optionsUsed: Options,
) => void;

/** A key's count in its current window. */
export interface ClientRateLimitInfo {
  totalHits: number;
  /** When the window ends, if the store knows. */
  resetTime: Date | undefined;
}

/** What `Store.increment` gives. */
export type IncrementResponse = ClientRateLimitInfo;

/** What the middleware leaves on the request. */
export interface RateLimitInfo {
  limit: number;
  /** Requests in this window, refused ones and this one included. */
  used: number;
  remaining: number;
  resetTime: Date | undefined;
  key: string;
}

/** A request that has been through the middleware. */
export type AugmentedRequest = Request & Record<string, RateLimitInfo>;

/** The middleware. */
export type RateLimitRequestHandler = RequestHandler & {
  /** Forgets a key's count. */
  resetKey: (key: string) => MaybePromise<void>;
  /** A key's count, if it has one. */
  getKey: (key: string) => MaybePromise<ClientRateLimitInfo | undefined>;
};

/** Counts requests by key. Stores written for express-rate-limit fit. */
export interface Store {
  /** Called once, and not waited for. */
  init?(options: Options): MaybePromise<void>;
  get?(key: string): MaybePromise<ClientRateLimitInfo | undefined>;
  increment(key: string): MaybePromise<IncrementResponse>;
  decrement(key: string): MaybePromise<void>;
  resetKey(key: string): MaybePromise<void>;
  resetAll?(): MaybePromise<void>;
  shutdown?(): MaybePromise<void>;
  /** True if no other instance sees this one's counts. */
  localKeys?: boolean;
  /** What it puts before each key. */
  prefix?: string;
}

/** Takes the answer of `LegacyStore.incr`. */
export type IncrementCallback = (error: Error | undefined, totalHits: number, resetTime: Date | undefined) => void;

/** A store that answers by callback. */
export interface LegacyStore {
  incr(key: string, callback: IncrementCallback): void;
  decrement(key: string): void;
  resetKey(key: string): void;
}

/** Takes an error, and perhaps a sentence about it. */
export type LoggerFn = (error: unknown, message?: string) => void;

/** Where mistakes in the set-up and failures of the store are reported. */
export interface Logger {
  error: LoggerFn;
  warn: LoggerFn;
}

/** A version of the IETF's RateLimit headers. */
export type DraftHeadersVersion = 'draft-6' | 'draft-7' | 'draft-8';

/** Turns checks on or off by name. `default` covers those not named. */
export type EnabledValidations = Partial<Record<CheckName | 'default', boolean>>;

/** The options with their defaults filled in, as `handler` and `Store.init` get them. */
export interface Options {
  /** The window, which opens at a key's first request. 60,000 by default. */
  windowMs: number;
  /** The requests admitted in a window. 5 by default. */
  limit: number | ValueDeterminingMiddleware<number>;
  /** Another name for `limit`. */
  max?: number | ValueDeterminingMiddleware<number>;
  /** A refusal's body: whatever `res.send` takes, or a function of the request that gives it. */
  // biome-ignore lint/suspicious/noExplicitAny: existing handlers spread this and read its fields unchecked.
  message: any;
  /** A refusal's status. 429 by default. */
  statusCode: number;
  /** Answers a refused request, in place of `statusCode` and `message`. */
  handler: RateLimitExceededEventHandler;
  /** The seconds that `Retry-After` advises. By default, those until the window ends. */
  retryAfter?: number | ValueDeterminingMiddleware<number>;
  /** Whether to send `X-RateLimit-*`. True by default. */
  legacyHeaders: boolean;
  /** Another name for `legacyHeaders`. */
  headers?: boolean;
  /** The IETF headers to send. True means draft 6. None by default. */
  standardHeaders: boolean | DraftHeadersVersion;
  /** The policy's name in draft 8. Like `100-in-15min` by default. */
  identifier: string | ValueDeterminingMiddleware<string>;
  /** What to count by. The client's address by default. */
  keyGenerator: ValueDeterminingMiddleware<string>;
  /** The leading bits of an IPv6 address that make one client, or false for all. 56 by default. */
  ipv6Subnet: number | false | ValueDeterminingMiddleware<number>;
  /** Exempts a request. */
  skip: ValueDeterminingMiddleware<boolean>;
  /** Takes back the count of a request that fails or is cut off. */
  skipFailedRequests: boolean;
  /** Takes back the count of a request that succeeds. */
  skipSuccessfulRequests: boolean;
  /** Tells success from failure. By default a status below 400 is a success. */
  requestWasSuccessful: ValueDeterminingMiddleware<boolean>;
  /** Where counts are kept. A `MemoryStore` of the middleware's own by default. */
  store: Store | LegacyStore;
  /** Whether a request passes when the store throws. By default the error goes to Express. */
  passOnStoreError: boolean;
  /** Where on the request its `RateLimitInfo` goes. `'rateLimit'` by default. */
  requestPropertyName: string;
  /** Which checks of the set-up run. All by default. */
  validate: boolean | EnabledValidations;
  /** `console` by default. */
  logger: Logger;
}
