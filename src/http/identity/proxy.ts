import { HeadgateError, invalid } from '../../common/errors.js';
import { sampler } from '../../common/sampler.js';
import type { NoPeerCause, Reader } from '../reader.js';
import type { MiddlewareOptions } from '../types.js';
import { toHeaderName } from '../user-input.js';
import { LOCAL_RANGES, type RangeTest, toRanges } from './ranges.js';

/** Gives a request's client address, as written. `given` is the result of the `address` option, if there is one. */
export type AddressFinder<Req> = (request: Req, given: string | undefined) => string | undefined;

const FORWARDING_HEADERS = ['x-forwarded-for', 'forwarded', 'x-real-ip'];
const MAX_HOPS = 32;
/** What nginx writes in place of an address for a peer on a Unix socket. */
const UNIX_SOCKET = 'unix:';
/** The causes of a missing peer that show that no client connected directly. */
const LOCAL_CAUSES: readonly (NoPeerCause | undefined)[] = ['local', 'unsupported'];

/** Whether the request says that it came through a proxy. */
export function isForwarded<Req>(reader: Reader<Req>, request: Req): boolean {
  return FORWARDING_HEADERS.some((name) => reader.header(request, name) !== undefined);
}

/** The entry of a forwarding header that the nearest proxy wrote. */
export function nearestEntry(header: string): string {
  return header.slice(header.lastIndexOf(',') + 1).trim();
}

/** The error for a platform that gives no client address. */
function noAddress(): HeadgateError {
  const message =
    'This platform gives no client address. Pass `address`, a function that reads it, or `trustProxy`, the number of proxies that add to X-Forwarded-For.';
  return new HeadgateError('NO_ADDRESS', message, { option: 'address' });
}

/** What a middleware does about a request with no usable address. */
export interface MissingAddress {
  /** Throws if the platform gives no addresses and no option says how else to find them. */
  unsupported(): void;
  /** Logs, once, that such requests share a counter. */
  warn(): void;
}

/** Makes the `MissingAddress` of a middleware. */
export function missingAddress<Req>(
  { trustProxy, address }: MiddlewareOptions<Req>,
  reader: Reader<Req>,
): MissingAddress {
  // Where requests are given as data, a missing address is no mistake in the options.
  let isQuiet = reader.givenAddress !== undefined;
  return {
    unsupported(): void {
      if (trustProxy === undefined && address === undefined) throw noAddress();
    },
    warn(): void {
      if (isQuiet) return;
      isQuiet = true;
      console.warn(
        'headgate: a request has no readable address, and all such requests share one limit. Behind a proxy, as on a Unix socket, set `trustProxy` to the number of proxies and have them write X-Forwarded-For. Otherwise pass `address`.',
      );
    },
  };
}

/** Chooses, once, how client addresses are found. */
export function addressFinder<Req>(options: MiddlewareOptions<Req>, reader: Reader<Req>): AddressFinder<Req> {
  const { trustProxy, proxyHeader, address } = options;
  const hasPeer = address !== undefined || reader.peer !== undefined;
  if (!trustProxy && !hasPeer) throw noAddress();
  if (!trustProxy && proxyHeader !== undefined) {
    throw invalid('INVALID_OPTION', 'proxyHeader', proxyHeader, 'Set `trustProxy` too, or the header is never read.');
  }
  const peerOf: AddressFinder<Req> = address === undefined ? (request) => reader.peer?.(request) : (_, given) => given;
  if (trustProxy === undefined) return watched(reader, peerOf, address === undefined ? reader.address : undefined);
  if (trustProxy === false || trustProxy === 0) return peerOf;

  const header = toHeaderName('proxyHeader', proxyHeader ?? FORWARDING_HEADERS[0]);
  const chainOf = (request: Req): string | undefined => {
    const value = reader.header(request, header);
    return value && header === 'forwarded' ? withoutQuotedSeparators(value) : value;
  };
  const readEntry = header === 'forwarded' ? forwardedFor : (entry: string): string => entry;
  if (Array.isArray(trustProxy)) {
    const isListed = toRanges('trustProxy', trustProxy);
    // No range can name a Unix socket, and only a process on this machine can reach one.
    const trusted: RangeTest = (entry) => entry === UNIX_SOCKET || isListed(entry);
    const isLocal = (request: Req): boolean =>
      address === undefined && LOCAL_CAUSES.includes(reader.whyNoPeer?.(request));
    return (request, given) => {
      const peer = peerOf(request, given);
      if (hasPeer && !(peer === undefined ? isLocal(request) : trusted(peer))) return peer;
      return walk(chainOf(request), readEntry, MAX_HOPS, trusted) ?? peer;
    };
  }
  const hops = toHops(trustProxy);
  return (request, given) => walk(chainOf(request), readEntry, hops, always) ?? peerOf(request, given);
}

const always: RangeTest = () => true;

function toHops(value: unknown): number {
  if (typeof value === 'number' && Number.isInteger(value) && value > 0 && value <= MAX_HOPS) return value;
  const remedy = `Pass the number of proxies in front (up to ${MAX_HOPS}), an array of their ranges, or false. Trusting every proxy would let a client choose its address.`;
  throw invalid('INVALID_OPTION', 'trustProxy', value, remedy);
}

/** Reads entries from the right, where proxies write, so nothing that the client put on the left is ever parsed. */
function walk(
  header: string | undefined,
  readEntry: (entry: string) => string,
  maxHops: number,
  trusted: RangeTest,
): string | undefined {
  if (!header) return undefined;
  let end = header.length;
  for (let hop = 1; ; hop++) {
    const comma = header.lastIndexOf(',', end - 1);
    const address = readEntry(header.slice(comma + 1, end).trim());
    if (comma <= 0 || hop === maxHops || !trusted(address)) return address;
    end = comma;
  }
}

/**
 * Removes the commas and semicolons from the quoted strings of a `Forwarded` header. A proxy copies the client's `Host`
 * into such a string, where they could start a false `for`. Quotes are paired from the right, where proxies write.
 */
function withoutQuotedSeparators(header: string): string {
  // Each escape is replaced first, so that an escaped quote ends no string.
  const parts = header.replace(/\\[\\"]/g, '_').split('"');
  for (let at = parts.length - 2; at > 0; at -= 2) parts[at] = parts[at].replace(/[,;]/g, '');
  return parts.join('"');
}

/** The client in one element of RFC 7239's `Forwarded`. */
function forwardedFor(element: string): string {
  return /(?:^|;) *for="?([^;"]*)/i.exec(element)?.[1] ?? '';
}

/** Finds the framework's `own` address, else the connection's. It warns once if there seems to be an untrusted proxy. */
function watched<Req>(
  reader: Reader<Req>,
  peerOf: AddressFinder<Req>,
  own: Reader<Req>['address'],
): AddressFinder<Req> {
  const isLocal = toRanges('local', LOCAL_RANGES);
  const isSampled = sampler();
  let warned = false;
  return (request, given) => {
    const address = own === undefined ? peerOf(request, given) : own(request);
    // Behind a proxy nearly every request shows it, so after the first few a sample is enough.
    if (warned || !isSampled()) return address;
    if (isForwarded(reader, request) && address === peerOf(request, given) && isLocal(address)) {
      warned = true;
      console.warn(
        'headgate: ignoring a forwarding header from a private address, so all clients of that proxy share one limit. Set `trustProxy` to the number of proxies in front, or to false if there are none.',
      );
    }
    return address;
  };
}
