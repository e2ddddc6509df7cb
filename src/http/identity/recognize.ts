import type { ContextSettings } from '../request-context.js';
import type { Caller, MiddlewareOptions, Nothing } from '../types.js';
import { addressIn, UNKNOWN_ADDRESS } from './address.js';
import { toRanges } from './ranges.js';

/** An `identify` that can also find a caller without a request, as that of a policy file or of `apiKeys` can. */
export interface CallerFinder {
  /** Who keeps the callers. */
  readonly source: 'policy' | 'application';
  /** The caller that has this API key or, in a policy, this id. */
  findCaller(text: string): Caller | Nothing | PromiseLike<Caller | Nothing>;
}

/** What a middleware's options say about an address, an id or an API key, without a request. */
export interface Recognition {
  /** If the text is an address: that address as it is counted. */
  readonly address: string | undefined;
  /** The list that has the address. It is `'unknown'` for an IPv6 network, since `refuse` can list a part of one. */
  readonly listedIn: 'refuse' | 'exempt' | 'unknown' | undefined;
  /** The caller, if `identify` can find it by this text. */
  readonly caller: (Caller & Pick<CallerFinder, 'source'>) | undefined;
  /** Whether the middleware counts any request by a caller's id. */
  readonly hasCallers: boolean;
  /** Whether the framework names routes that the rules' `paths` do not. */
  readonly hasOwnRoutes: boolean;
}

/** Makes a middleware's `recognize`. */
export function recognizer<Req>(
  options: MiddlewareOptions<Req>,
  { reader, keyAddress }: Pick<ContextSettings<Req>, 'reader' | 'keyAddress'>,
): (text: string) => Promise<Recognition> {
  const { identify } = options;
  return async (text) => {
    const address = keyAddress(addressIn(text));
    return {
      address: address !== UNKNOWN_ADDRESS || text === UNKNOWN_ADDRESS ? address : undefined,
      listedIn: address === UNKNOWN_ADDRESS ? undefined : accessListOf(text, options),
      caller: isCallerFinder(identify) ? await callerOf(text, identify) : undefined,
      hasCallers: identify !== undefined || reader.givenCaller !== undefined,
      hasOwnRoutes: reader.route !== undefined,
    };
  };
}

async function callerOf(text: string, finder: CallerFinder): Promise<Recognition['caller']> {
  const caller = await finder.findCaller(text);
  return caller ? { id: caller.id, tier: caller.tier, source: finder.source } : undefined;
}

function isCallerFinder(identify: object | undefined): identify is CallerFinder {
  return identify !== undefined && 'findCaller' in identify;
}

function accessListOf<Req>(address: string, { refuse, exempt }: MiddlewareOptions<Req>): Recognition['listedIn'] {
  if (addressIn(address) !== address) return refuse === undefined ? undefined : 'unknown';
  if (refuse !== undefined && toRanges('refuse.addresses', refuse.addresses)(address)) return 'refuse';
  return exempt?.addresses && toRanges('exempt.addresses', exempt.addresses)(address) ? 'exempt' : undefined;
}
