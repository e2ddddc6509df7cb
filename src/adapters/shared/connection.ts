import type { NoPeerCause } from '../../http/reader.js';

/** The part of Node's request that describes its connection. */
export interface Connected {
  readonly destroyed?: boolean;
  readonly socket?: { readonly remoteAddress?: string; readonly localAddress?: string; readonly destroyed?: boolean };
}

/** Why the socket of a Node request has no remote address. */
export function whyNoPeer({ socket, destroyed }: Connected): NoPeerCause {
  // A TCP connection that the client has reset loses its remote address before Node sees that it is closed.
  const isClosed = socket ? socket.destroyed || socket.localAddress !== undefined : destroyed;
  return isClosed ? 'closed' : 'local';
}

/** Whether the connection of a Node request has closed. */
export function hasHungUp({ socket }: Connected): boolean {
  return socket?.destroyed === true;
}

const LOOPBACK = { remoteAddress: '127.0.0.1' };

/**
 * A framework's list of trusted proxies cannot name a Unix socket. So for a request from one, `addressVia` asks the
 * framework what the client's address would be if the request had come from loopback.
 */
export function addressBehindLocalProxy(
  request: Connected,
  addressVia: (socket: object) => string | undefined,
): string | undefined {
  const address = whyNoPeer(request) === 'local' ? addressVia(LOOPBACK) : undefined;
  return address === LOOPBACK.remoteAddress ? undefined : address;
}
