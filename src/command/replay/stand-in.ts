import { memoize } from '../../common/cache.js';
import { digest } from '../../common/text.js';
import { parseAddress, plainIPv4 } from '../../http/identity/address.js';

/** Every made-up address starts with this. It is a reserved range of IPv6, so no policy will list it. */
export const STAND_IN_PREFIX = 'ee';

const MAX_REMEMBERED = 16_384;

function madeUp(name: string): string {
  return digest(name.toLowerCase()).replace(/(..)(.{4})(.{4})(.{4}).*/, `${STAND_IN_PREFIX}$1:$2:$3:$4::`);
}

const remembered = memoize(MAX_REMEMBERED, (text) => (parseAddress(text) === undefined ? madeUp(text) : text));

/**
 * The client's address; or, where a log has a host name or a pseudonym in its place, one made up from that.
 * Without that, the engine would count all such names as one client.
 */
export function addressOrStandIn(logged: string): string {
  return plainIPv4(logged) === undefined ? remembered(logged) : logged;
}
