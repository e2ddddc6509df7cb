// A framework that trusts every proxy takes the leftmost forwarded address, which the client chose.
// Such a setting has many spellings, so it is found by asking whether the framework trusts an address that nobody would list.

/** An address in reserved space, which no true list of proxies holds. */
export const STRANGER = '240.0.0.1';

/** More proxies than any request passes. */
export const TOO_MANY_HOPS = 64;

/** Whether a framework's setting trusts every proxy. `probe` is asked once for each `owner` of a setting. */
export function trustsAll(owner: object, probe: () => boolean): boolean {
  if (!trusting.has(owner)) trusting.set(owner, probe());
  return trusting.get(owner) === true;
}

const trusting = new WeakMap<object, boolean>();
