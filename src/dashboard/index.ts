import type { IncomingMessage } from 'node:http';
import { HeadgateError, invalid } from '../common/errors.js';
import { checkOptions, toName } from '../common/options.js';
import type { Controls } from '../http/controls.js';
import { optionalFunction, toList } from '../http/user-input.js';
import { requireHost, requireToken, toToken } from '../server/access.js';
import { HttpError } from '../server/exchange.js';
import { type PageAccess, type PageHandler, pageHandler } from './handler.js';
import { LivePage } from './live-page.js';
import type { FindClient, FoundClient } from './lookup/identity.js';

export type { FoundClient };

/** Options of {@link dashboard}. Give `token`, `authorize`, or both. */
export interface DashboardOptions<Req = IncomingMessage> {
  /** A secret of 16 characters or more, which the page asks its visitor for. */
  token?: string;
  /** Gives `true` for a request from someone who may see, reset and block clients. */
  authorize?: (request: Req) => boolean | undefined | PromiseLike<boolean | undefined>;
  /** The host names that the page is served under, besides loopback. Needed where there is no `token`. */
  hosts?: readonly string[];
  /** Finds a client in your own records by what was typed, so that the page knows its id, tier, keys and limits. */
  findClient?: FindClient;
}

/**
 * The live page for middleware, as a `node:http` handler that works at any path. It shows this process's decisions,
 * and can look up, block, unblock and reset clients.
 *
 * @example
 * app.use('/admin/limits', dashboard([apiLimit, loginLimit], { token: process.env.ADMIN_TOKEN }));
 */
export function dashboard<Req extends IncomingMessage = IncomingMessage>(
  middleware: Controls | readonly Controls[],
  options: DashboardOptions<Req>,
): PageHandler<Req> {
  const middlewares = [...new Set([middleware].flat())];
  if (middlewares.length === 0 || middlewares.some((each) => typeof each?.describe !== 'function')) {
    throw invalid('INVALID_OPTION', 'middleware', middleware, 'Pass what rateLimit() returns, or an array of those.');
  }
  checkOptions('dashboard', options, ['token', 'authorize', 'hosts', 'findClient']);
  const access = toAccess(options);
  const page = new LivePage(optionalFunction('findClient', options.findClient));
  page.show(middlewares);
  return pageHandler(page, access);
}

function toAccess<Req extends IncomingMessage>(options: DashboardOptions<Req>): PageAccess<Req> {
  const { token, hosts } = options;
  const authorize = optionalFunction('authorize', options.authorize);
  if (token === undefined && authorize === undefined) {
    const message = 'The dashboard can reset and block clients, so it needs a `token`, or an `authorize` function.';
    throw new HeadgateError('INVALID_OPTION', message, { option: 'token' });
  }
  const expectToken = token === undefined ? undefined : requireToken(toToken('token', token));
  const names = toList('hosts', hosts ?? [], "['admin.example.com']").map((host) => toName('hosts', host));
  const expectHost =
    token === undefined || hosts ? requireHost(names, "List it in the dashboard's `hosts`.") : undefined;

  async function page(request: Req): Promise<void> {
    expectHost?.(request);
    if (authorize !== undefined && (await authorize(request)) !== true) throw new HttpError(403, 'Not authorised.');
  }
  function data(request: Req): Promise<void> {
    expectToken?.(request);
    return page(request);
  }
  return { page, data };
}
