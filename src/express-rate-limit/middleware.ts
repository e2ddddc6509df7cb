import type { NextFunction, Request, Response } from 'express';
import { whyNoPeer } from '../adapters/shared/connection.js';
import { toError } from '../adapters/shared/node.js';
import { HeadgateError } from '../common/errors.js';
import { toSeconds } from '../http/response/headers.js';
import { adopt } from '../http/user-input.js';
import { warnInClusterWorker } from '../http/warnings.js';
import { checkAddress, checkCount } from './checks.js';
import { resetAfterMs, setHeaders } from './headers.js';
import { MemoryStore } from './memory-store.js';
import { type Settings, toLimit, toSettings } from './options.js';
import { refundWhenSkipped } from './refund.js';
import type {
  AugmentedRequest,
  ClientRateLimitInfo,
  Options,
  RateLimitInfo,
  RateLimitRequestHandler,
  ValueDeterminingMiddleware,
} from './types.js';

/**
 * express-rate-limit's middleware, with its options and its meaning: a key's window opens at its first request,
 * and refused requests count. New code is better served by `headgate/express`.
 *
 * @example
 * app.use(rateLimit({ windowMs: 15 * 60_000, limit: 100 }));
 */
export function rateLimit(options: Partial<Options> = {}): RateLimitRequestHandler {
  const settings = toSettings(options);
  const { store } = settings;
  initStore(settings);
  // A store that was passed in may be a subclass, or spied on, so only our own is spared its promise.
  const ownStore = store instanceof MemoryStore && options.store === undefined ? store : undefined;
  let firstRequest = true;

  /** Counts the request. It awaits only what is pending, so that in memory `next` is called in the same tick. */
  async function middleware(request: Request, response: Response, next: NextFunction): Promise<void> {
    try {
      // Node keeps an address once it has been read, so a hang-up during a callback does not lose it.
      const hasPeer = request.socket?.remoteAddress !== undefined;
      const skip = adopt(settings.skip(request, response));
      if (skip instanceof Promise ? await skip : skip) return next();
      // The client hung up before its address was read, so the request would get a count that is not its own.
      if (!hasPeer && whyNoPeer(request) === 'closed' && request.ip === undefined) return;
      const checking = firstRequest;
      firstRequest = false;
      if (checking && options.keyGenerator === undefined) checkAddress(request, settings);
      if (checking && store.localKeys && settings.validate !== false) warnInClusterWorker();
      const keying = adopt(settings.keyGenerator(request, response));
      const key = keying instanceof Promise ? await keying : keying;

      let count: ClientRateLimitInfo;
      try {
        count = ownStore?.incrementSync(key) ?? (await store.increment(key));
      } catch (error) {
        if (!settings.passOnStoreError) throw error;
        settings.logger.error(error, 'headgate: the store failed, so the request passes without being counted.');
        return next();
      }
      if (checking) checkCount(request, key, count, settings);

      const { limit, legacyHeaders, standardHeaders, skipFailedRequests, skipSuccessfulRequests } = settings;
      const info = new Info(typeof limit === 'function' ? toLimit(await limit(request, response)) : limit, count, key);
      (request as AugmentedRequest)[settings.requestPropertyName] = info;
      const naming = standardHeaders === 'draft-8' ? valueFor(settings.identifier, request, response) : '';
      const identifier = naming instanceof Promise ? await naming : naming;
      if (legacyHeaders || standardHeaders) setHeaders(response, info, settings, identifier);
      if (skipFailedRequests || skipSuccessfulRequests) refundWhenSkipped(request, response, info, settings);

      if (info.used > info.limit) await refuse(request, response, next, info, settings);
      else next();
    } catch (error) {
      next(toError(error));
    }
  }

  return Object.assign(middleware, {
    resetKey: (key: string) => store.resetKey(key),
    getKey(key: string) {
      if (store.get === undefined) throw new HeadgateError('INVALID_OPTION', 'getKey needs a store that has get().');
      return store.get(key);
    },
  });
}

class Info implements RateLimitInfo {
  limit: number;
  used: number;
  remaining: number;
  resetTime: Date | undefined;
  key: string;

  constructor(limit: number, { totalHits, resetTime }: ClientRateLimitInfo, key: string) {
    this.limit = limit;
    this.used = totalHits;
    this.remaining = Math.max(limit - totalHits, 0);
    this.resetTime = resetTime;
    this.key = key;
  }

  /** Another name for `used`, which stays out of JSON. */
  get current(): number {
    return this.used;
  }
}

function initStore(settings: Settings): void {
  const report = (error: unknown): void => settings.logger.error(error, 'headgate: the store failed to start.');
  try {
    Promise.resolve(settings.store.init?.(settings)).catch(report);
  } catch (error) {
    // Our stores refuse only a wrong option, and would go on with the wrong window.
    if (error instanceof HeadgateError) throw error;
    report(error);
  }
}

async function refuse(
  request: Request,
  response: Response,
  next: NextFunction,
  info: RateLimitInfo,
  settings: Settings,
): Promise<void> {
  if (settings.legacyHeaders || settings.standardHeaders) {
    const retryAfter = settings.retryAfter ?? toSeconds(resetAfterMs(info, settings.windowMs, Date.now()));
    const seconds = await valueFor(retryAfter, request, response);
    if (!response.headersSent) response.setHeader('Retry-After', String(seconds));
  }
  await settings.handler(request, response, next, settings);
}

function valueFor<Value extends string | number>(
  option: Value | ValueDeterminingMiddleware<Value>,
  request: Request,
  response: Response,
): Value | Promise<Value> {
  return typeof option === 'function' ? adopt(option(request, response)) : option;
}
