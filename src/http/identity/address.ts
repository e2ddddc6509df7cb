import ipaddr from 'ipaddr.js';
import { memoize } from '../../common/cache.js';
import { wholeNumber } from '../../common/options.js';

/** An IPv4 or IPv6 address. */
export type Address = ipaddr.IPv4 | ipaddr.IPv6;

/** What a client is counted under when its address is missing or cannot be read. */
export const UNKNOWN_ADDRESS = 'unknown';

/** The network that providers usually give one subscriber. */
export const DEFAULT_IPV6_PREFIX = 56;

const OCTET = '(?:25[0-5]|2[0-4]\\d|1\\d\\d|[1-9]?\\d)';
const PLAIN_IPV4 = new RegExp(`^${OCTET}\\.${OCTET}\\.${OCTET}\\.${OCTET}$`);
const MAPPED = '::ffff:';
const MAX_SPELLING = 256;
const PORT = /:(?:\d{1,5}|_[\w.-]+)$/;

/**
 * Reads an address as sockets and proxies write it, with or without brackets, port and zone.
 * An IPv4-mapped address is that IPv4 address.
 */
export function parseAddress(text: string): Address | undefined {
  if (text.length > MAX_SPELLING) return undefined;
  const trimmed = text.trim();
  const host = /^\[([^\]]*)\]$/.exec(trimmed.replace(PORT, ''))?.[1] ?? trimmed;
  const [bare] = host.split('%', 1);
  return parseBare(bare) ?? parseBare(bare.replace(PORT, ''));
}

function parseBare(text: string): Address | undefined {
  if (PLAIN_IPV4.test(text)) return ipaddr.IPv4.parse(text);
  return ipaddr.IPv6.isValid(text) ? ipaddr.process(text) : undefined;
}

/** The IPv4 client behind an IPv6 address made by translation (NAT64, SIIT) or a tunnel (6to4, IPv4-compatible). */
function innerIPv4(address: ipaddr.IPv6): string | undefined {
  const bytes = address.toByteArray();
  const range = address.range();
  if (range === '6to4') return bytes.slice(2, 6).join('.');
  const zeros = (from: number): boolean => bytes.slice(from, 12).every((byte) => byte === 0);
  const embedded = range === 'rfc6145' || (range === 'rfc6052' && zeros(4)) || (zeros(0) && bytes[12] !== 0);
  return embedded ? bytes.slice(12).join('.') : undefined;
}

/**
 * The text that an address is counted under: the IPv4 address, the IPv6 network of `ipv6Prefix` bits,
 * or `'unknown'`. Every spelling of an address gives the same.
 *
 * @example
 * addressKey('[2001:db8:0:12::1]:443'); // '2001:db8::/56'
 */
export function addressKey(text: string | undefined, ipv6Prefix = DEFAULT_IPV6_PREFIX): string {
  if (typeof text !== 'string') return UNKNOWN_ADDRESS;
  const address = parseAddress(text);
  if (address === undefined) return UNKNOWN_ADDRESS;
  if (address instanceof ipaddr.IPv4) return address.toString();
  const network = `${address}/${toIPv6Prefix(ipv6Prefix)}`;
  return innerIPv4(address) ?? `${ipaddr.IPv6.networkAddressFromCIDR(network).toRFC5952String()}/${ipv6Prefix}`;
}

/** A faster `addressKey`, for use on every request: IPv4 as a socket writes it needs no parsing, and the rest is remembered. */
export function addressKeyer(ipv6Prefix = DEFAULT_IPV6_PREFIX): (text: string | undefined) => string {
  toIPv6Prefix(ipv6Prefix);
  const remembered = memoize(16_384, (text) => addressKey(text, ipv6Prefix));
  return (text) => (text === undefined ? UNKNOWN_ADDRESS : (plainIPv4(text) ?? remembered(text)));
}

/** An IPv6 client is shown as its network. This gives an address in such a network, and leaves other text as it is. */
export function addressIn(text: string): string {
  return text.replace(/(:[\da-f]*)\/\d+$/i, '$1');
}

/** The dotted address, if `text` is IPv4 as a socket writes it. */
export function plainIPv4(text: string): string | undefined {
  const dotted = text[0] === ':' && text.startsWith(MAPPED) ? text.slice(MAPPED.length) : text;
  return PLAIN_IPV4.test(dotted) ? dotted : undefined;
}

function toIPv6Prefix(value: unknown): number {
  return wholeNumber('INVALID_OPTION', 'ipv6Prefix', value, 1, 128);
}
