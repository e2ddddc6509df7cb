import { memoize } from '../common/cache.js';
import { wholeNumber } from '../common/options.js';
import { addressKey, DEFAULT_IPV6_PREFIX, plainIPv4, UNKNOWN_ADDRESS } from '../http/identity/address.js';

const ALL_BITS = 128;

/** A keyer for each subnet size in use, since parsing IPv6 costs more than the rest of a request. */
const keyers: ((ip: string) => string)[] = [];

/**
 * The key for a client's address: an IPv4 address as it is, and an IPv6 address as its network of `ipv6Subnet` bits,
 * or whole for `false`. A port is dropped. What is no address comes back unchanged.
 *
 * @example
 * rateLimit({ keyGenerator: (req) => req.user?.id ?? ipKeyGenerator(req.ip) });
 */
export function ipKeyGenerator(ip: string, ipv6Subnet: number | false = DEFAULT_IPV6_PREFIX): string {
  if (typeof ip !== 'string') return ip;
  return plainIPv4(ip) ?? keyerFor(toSubnet(ipv6Subnet))(ip);
}

/** `ipv6Subnet`, checked, with 0 for whole addresses. */
export function toSubnet(ipv6Subnet: unknown): number {
  return wholeNumber('INVALID_OPTION', 'ipv6Subnet', Number(ipv6Subnet), 0, ALL_BITS);
}

function keyerFor(bits: number): (ip: string) => string {
  keyers[bits] ??= memoize(16_384, (ip) => {
    const key = addressKey(ip, bits || ALL_BITS);
    if (key === UNKNOWN_ADDRESS) return ip;
    return bits === 0 ? key.split('/')[0] : key;
  });
  return keyers[bits];
}
