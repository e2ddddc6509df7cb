import { memoize } from '../../common/cache.js';
import { digest } from '../../common/text.js';
import { parseAddress, plainIPv4 } from '../../http/identity/address.js';

/** Starts every stand-in: a reserved range of IPv6, which no policy has reason to list. */
export const STAND_IN_PREFIX = 'ee';

const MAX_REMEMBERED = 16_384;

function madeUp(name: string): string {
  return digest(name.toLowerCase()).replace(/(..)(.{4})(.{4})(.{4}).*/, `${STAND_IN_PREFIX}$1:$2:$3:$4::`);
}

const looked = memoize(MAX_REMEMBERED, (text) => (parseAddress(text) === undefined ? madeUp(text) : text));

/**
 * The client's address; or, where a log has a host name or a pseudonym in its place, one made up from that.
 * The engine would count all that is no address as one client.
 */
export function addressOrStandIn(logged: string): string {
  return plainIPv4(logged) === undefined ? looked(logged) : logged;
}
