import { HeadgateError, invalid } from '../../common/errors.js';
import { checkOptions } from '../../common/options.js';
import { digest } from '../../common/text.js';
import { readCredential } from '../reader.js';
import type { LazyContext } from '../request-context.js';
import type { ExemptOptions, MiddlewareOptions } from '../types.js';
import { toHeaderName } from '../user-input.js';
import { isForwarded } from './proxy.js';
import { toRanges } from './ranges.js';

/** Tests a request against a list, before any rule sees it. */
export type RequestTest<Req> = (context: LazyContext<Req>) => boolean;

/** The test for `refuse`, if it is set. */
export function toRefused<Req>({ refuse }: MiddlewareOptions<Req>): RequestTest<Req> | undefined {
  if (refuse === undefined) return undefined;
  checkOptions('refuse', refuse, ['addresses']);
  const listed = toRanges('refuse.addresses', refuse.addresses);
  return (context) => listed(context.fullAddress);
}

/** The test for `exempt`, if it is set. */
export function toExempt<Req>(options: MiddlewareOptions<Req>): RequestTest<Req> | undefined {
  const { exempt } = options;
  if (exempt === undefined) return undefined;
  checkOptions('exempt', exempt, ['addresses', 'tokens', 'header']);
  const byAddress = exempt.addresses === undefined ? undefined : exemptAddresses(exempt.addresses, options);
  const byToken = exempt.tokens === undefined ? undefined : exemptTokens<Req>(exempt);
  return (context) => byAddress?.(context) === true || byToken?.(context) === true;
}

function exemptAddresses<Req>(addresses: unknown, { trustProxy }: MiddlewareOptions<Req>): RequestTest<Req> {
  const listed = toRanges('exempt.addresses', addresses);
  if (trustProxy === undefined && (listed('127.0.0.1') || listed('::1'))) {
    // A proxy on the same machine may add no header, so its requests cannot be told from local ones.
    const message =
      'exempt.addresses covers loopback, which behind a proxy on the same machine is every client. Exempt services by token, or set `trustProxy`: the number of proxies in front, or false if there are none.';
    throw new HeadgateError('INVALID_OPTION', message, { option: 'exempt.addresses', value: addresses });
  }
  // When a listed address is a proxy, the requests that it forwards for others are not exempt.
  return (context) =>
    listed(context.fullAddress) && !(context.isFromPeer && isForwarded(context.reader, context.request));
}

const SHORTEST_TOKEN = 16;

function exemptTokens<Req>({ tokens, header = 'x-service-token' }: ExemptOptions): RequestTest<Req> {
  const name = toHeaderName('exempt.header', header);
  if (!Array.isArray(tokens)) {
    // Not `invalid`, which would quote what is probably a token.
    throw new HeadgateError('INVALID_OPTION', 'exempt.tokens must be an array.', { option: 'exempt.tokens' });
  }
  const digests = tokens.map(toTokenDigest);
  return (context) => {
    const token = readCredential(name, context.reader.header(context.request, name));
    if (!token) return false;
    const offered = digest(token);
    // Not `some`, whose time would tell which token matched.
    return digests.filter((known) => sameDigest(known, offered)).length > 0;
  };
}

function toTokenDigest(token: unknown, index: number): string {
  const option = `exempt.tokens[${index}]`;
  if (typeof token === 'string' && token.trim().length >= SHORTEST_TOKEN) return digest(token.trim());
  if (typeof token === 'object' && token !== null) {
    checkOptions(option, token, ['sha256']);
    const { sha256 } = token as { sha256?: unknown };
    if (typeof sha256 === 'string' && /^[\da-f]{64}$/i.test(sha256)) return sha256.toLowerCase();
  }
  const remedy = `Pass a secret of ${SHORTEST_TOKEN} characters or more, or { sha256 } with its digest in 64 hexadecimal digits.`;
  if (typeof token !== 'string') throw invalid('INVALID_OPTION', option, token, remedy);
  throw new HeadgateError('INVALID_OPTION', `${option} is too short. ${remedy}`, { option });
}

/** Takes the same time wherever two digests differ. Node's `timingSafeEqual` is missing from edge runtimes. */
function sameDigest(one: string, other: string): boolean {
  let difference = 0;
  for (let i = 0; i < one.length; i++) difference |= one.charCodeAt(i) ^ other.charCodeAt(i);
  return difference === 0;
}
