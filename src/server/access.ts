import { timingSafeEqual } from 'node:crypto';
import type { IncomingMessage } from 'node:http';
import ipaddr from 'ipaddr.js';
import { HeadgateError } from '../common/errors.js';
import { HttpError } from './exchange.js';

/** Throws an `HttpError` if a request is not allowed access. */
export type AccessCheck = (request: IncomingMessage) => void;

/** Whether a host name or address can only mean this machine. */
export function isLoopback(host: string): boolean {
  return host.toLowerCase() === 'localhost' || (ipaddr.isValid(host) && ipaddr.process(host).range() === 'loopback');
}

/** Returns `value` if it is a valid token, and throws otherwise. The error does not quote it, since it is a secret. */
export function toToken(option: string, value: unknown): string {
  if (typeof value === 'string' && /^[!-~]{16,512}$/.test(value)) return value;
  const message = `${option} must be 16 to 512 ASCII characters with no spaces. \`openssl rand -hex 24\` makes one.`;
  throw new HeadgateError('INVALID_OPTION', message, { option });
}

/**
 * Admits requests that carry `token`, in Headgate-Token or in Authorization. Gateways need the first, because they
 * forward the client's own Authorization header.
 */
export function requireToken(token: string): AccessCheck {
  const expected = Buffer.from(token);
  return ({ headers }) => {
    const given = Buffer.from(
      String(headers['headgate-token'] || (headers.authorization ?? '').replace(/^bearer +/i, '')),
    );
    if (given.length === expected.length && timingSafeEqual(given, expected)) return;
    const message = 'Send the token as "Authorization: Bearer TOKEN" or "Headgate-Token: TOKEN".';
    throw new HttpError(401, message, { 'WWW-Authenticate': 'Bearer realm="headgate"' });
  };
}

/**
 * Admits requests whose Host is loopback or one of `names`. Where there is no token, this stops DNS rebinding: a site
 * can point its own name at this machine, but the browser still sends that name as the Host. `remedy` is the last
 * sentence of the error's message.
 */
export function requireHost(names: readonly string[], remedy: string): AccessCheck {
  const known = names.map((name) => hostnameOf(name));
  let lastAdmitted: string | undefined;
  return ({ headers }) => {
    const host = String(headers.host ?? headers[':authority']);
    if (host === lastAdmitted) return;
    const name = hostnameOf(host);
    if (!isLoopback(name) && (name === '' || !known.includes(name)))
      throw new HttpError(421, `This Host is not known here. ${remedy}`);
    lastAdmitted = host;
  };
}

/** Throws for a request that a browser made on behalf of another site, even one on another port of this host. */
export function expectSameOrigin({ headers }: IncomingMessage): void {
  const { origin, host, 'sec-fetch-site': site } = headers;
  // Browsers send Sec-Fetch-Site only over HTTPS or to loopback, and Origin with every POST.
  const same = site === undefined ? origin === undefined || origin.split('://')[1] === host : site === 'same-origin';
  if (!same) throw new HttpError(403, 'Requests from other sites are refused.');
}

function hostnameOf(host: string): string {
  const url = `http://${host}`;
  return URL.canParse(url) ? new URL(url).hostname.replace(/^\[|\]$/g, '') : '';
}
