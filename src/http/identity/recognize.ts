import type { ContextSettings } from '../request-context.js';
import type { Caller, MiddlewareOptions } from '../types.js';
import { addressIn, UNKNOWN_ADDRESS } from './address.js';
import { toRanges } from './ranges.js';

/** An `identify` that has a list of its callers, as a policy file's does. */
export interface CallerList {
  /** The caller that has this id or this API key. */
  findCaller(text: string): Caller | undefined;
}

/** What a middleware's options say about an address, an id or an API key, without a request. */
export interface Recognition {
  /** If the text is an address: that address as it is counted. */
  readonly address: string | undefined;
  /** The list that has the address. It is `'unknown'` for an IPv6 network, since `refuse` can list a part of one. */
  readonly listedIn: 'refuse' | 'exempt' | 'unknown' | undefined;
  /** The caller, if a policy file lists it. */
  readonly caller: Caller | undefined;
  /** Whether the middleware counts any request by a caller's id. */
  readonly hasCallers: boolean;
  /** Whether the framework names routes that the rules' `paths` do not. */
  readonly hasOwnRoutes: boolean;
}

/** Makes a middleware's `recognize`. */
export function recognizer<Req>(
  options: MiddlewareOptions<Req>,
  { reader, keyAddress }: Pick<ContextSettings<Req>, 'reader' | 'keyAddress'>,
): (text: string) => Recognition {
  const { identify } = options;
  return (text) => {
    const address = keyAddress(addressIn(text));
    return {
      address: address !== UNKNOWN_ADDRESS || text === UNKNOWN_ADDRESS ? address : undefined,
      listedIn: address === UNKNOWN_ADDRESS ? undefined : listOf(text, options),
      caller: isCallerList(identify) ? identify.findCaller(text) : undefined,
      hasCallers: identify !== undefined || reader.givenCaller !== undefined,
      hasOwnRoutes: reader.route !== undefined,
    };
  };
}

function isCallerList(identify: object | undefined): identify is CallerList {
  return identify !== undefined && 'findCaller' in identify;
}

function listOf<Req>(address: string, { refuse, exempt }: MiddlewareOptions<Req>): Recognition['listedIn'] {
  if (addressIn(address) !== address) return refuse === undefined ? undefined : 'unknown';
  if (refuse !== undefined && toRanges('refuse.addresses', refuse.addresses)(address)) return 'refuse';
  return exempt?.addresses && toRanges('exempt.addresses', exempt.addresses)(address) ? 'exempt' : undefined;
}
