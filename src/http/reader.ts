/**
 * Why a request's connection has no address.
 *
 * - `'closed'`: the client has hung up.
 * - `'local'`: it is not a network connection. It is a Unix socket, or a call within the process.
 * - `'unsupported'`: the platform never gives an address.
 */
export type NoPeerCause = 'closed' | 'local' | 'unsupported';

/** How the engine reads one framework's requests. Each is called only when its answer is needed. */
export interface Reader<Req> {
  /** In capitals. */
  method(request: Req): string;
  /** The request target as the client sent it, whatever the mount. */
  target(request: Req): string;
  /** `name` is in lower case. */
  header(request: Req, name: string): string | undefined;
  /** The address of the connection. Absent where the platform has none. */
  peer?(request: Req): string | undefined;
  /** Called only for a request that has no `peer`. Undefined if the cause is not known. */
  whyNoPeer?(request: Req): NoPeerCause | undefined;
  /** Whether the client is known to have gone, so that nobody would read an answer. */
  hasHungUp?(request: Req): boolean;
  /** The client's address by the framework's own proxy setting. */
  address?(request: Req): string | undefined;
  /** The whole path that the router sees, which a rewrite can make differ from the target's. */
  routedPath?(request: Req): string;
  /** The pattern of the route that will answer, if the framework knows it. Never a raw path. */
  route?(request: Req, method: string): string | undefined;
  /** The path or pattern that the middleware is mounted at, if the framework knows it. */
  mount?(request: Req): string | undefined;
  /** The request's body, if earlier middleware has parsed it. */
  parsedBody?(request: Req): unknown;
  /** An address that the application has already worked out. Neither `trustProxy` nor `address` changes it. */
  givenAddress?(request: Req): string | undefined;
  /** A caller that the application has already verified, in place of `identify`'s. */
  givenCaller?(request: Req): unknown;
  /** A cost in place of every rule's. */
  givenCost?(request: Req): number | undefined;
}

/** Request headers as Node gives them, with names in lower case. */
export type HeaderRecord = Readonly<Record<string, string | readonly string[] | undefined>>;

/** One header of a record, with repeated lines joined. */
export function readHeader(headers: HeaderRecord | undefined, name: string): string | undefined {
  const value = headers?.[name];
  if (typeof value === 'string') return value;
  return Array.isArray(value) ? value.join(', ') : undefined;
}

/** The secret in the value of the header `name`. */
export function readCredential(name: string, value: string | undefined): string | undefined {
  return name === 'authorization' ? value?.replace(/^bearer +/i, '') : value;
}
