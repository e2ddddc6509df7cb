import ipaddr from 'ipaddr.js';
import { memoize } from '../../common/cache.js';
import { invalid } from '../../common/errors.js';
import { toList } from '../user-input.js';
import { type Address, parseAddress } from './address.js';

/** Whether an address, in any spelling, is in a set of ranges. */
export type RangeTest = (address: string | undefined) => boolean;

const NAMED = new Map([
  ['loopback', ['127.0.0.0/8', '::1']],
  ['private', ['10.0.0.0/8', '172.16.0.0/12', '192.168.0.0/16', 'fc00::/7']],
  ['linklocal', ['169.254.0.0/16', 'fe80::/10']],
]);

const IPV6_BITS = 128;
const IPV4_BITS = 32;
/** Bits above IPv6's that set IPv4 apart, so that no IPv6 range holds an IPv4 address. */
const IPV4_MARK = 1n << BigInt(IPV6_BITS);

function toNumber(address: Address): bigint {
  const value = address.toByteArray().reduce((sum, byte) => (sum << 8n) | BigInt(byte), 0n);
  return address instanceof ipaddr.IPv4 ? IPV4_MARK | value : value;
}

const numberOf = memoize(16_384, (text): { value?: bigint } => {
  const address = parseAddress(text);
  return { value: address && toNumber(address) };
});

/** A range as any of its addresses, and how many low bits are free. */
function parseRange(option: string, range: unknown): [value: bigint, freeBits: bigint] {
  const [, host = '', prefix] =
    (typeof range === 'string' && /^([\da-f:.]+)(?:\/(\d{1,3}))?$/i.exec(range.trim())) || [];
  const isIPv6 = ipaddr.IPv6.isValid(host);
  const address = isIPv6 || !host.includes(':') ? parseAddress(host) : undefined;
  const freeBits = prefix === undefined ? 0 : (isIPv6 ? IPV6_BITS : IPV4_BITS) - Number(prefix);
  if (address !== undefined && freeBits >= 0 && freeBits <= (address instanceof ipaddr.IPv4 ? IPV4_BITS : IPV6_BITS)) {
    return [toNumber(address), BigInt(freeBits)];
  }
  const remedy =
    "Pass an address, a range such as '10.0.0.0/8' or '2001:db8::/32', 'loopback', 'private' or 'linklocal'.";
  throw invalid('INVALID_OPTION', option, range, remedy);
}

/** Compiles a list of ranges, which `option` names in errors. A test costs one lookup for each prefix length in it. */
export function toRanges(option: string, ranges: unknown): RangeTest {
  const byFreeBits = new Map<bigint, Set<bigint>>();
  for (const range of toList(option, ranges, "['10.0.0.0/8']").flatMap((each) => NAMED.get(each as string) ?? [each])) {
    const [value, freeBits] = parseRange(option, range);
    byFreeBits.set(freeBits, (byFreeBits.get(freeBits) ?? new Set<bigint>()).add(value >> freeBits));
  }
  const groups = [...byFreeBits];
  return (address) => {
    const value = address === undefined ? undefined : numberOf(address).value;
    return value !== undefined && groups.some(([freeBits, networks]) => networks.has(value >> freeBits));
  };
}

/** The addresses that cannot be reached from the internet. A peer in them is often a proxy. */
export const LOCAL_RANGES: readonly string[] = ['loopback', 'private', 'linklocal', '100.64.0.0/10'];
