import { detach } from '../../../common/text.js';
import { pathOf } from '../../../common/url.js';

/** The header in which proxies list a request's addresses. */
export const FORWARDED_FOR = 'x-forwarded-for';

/** One request in a log. Its strings are copies, so holding it does not hold the log's text in memory. */
export interface LogEntry {
  /** Epoch milliseconds. */
  readonly time: number;
  /** The client as the log spells it: usually an address, sometimes a host name. */
  readonly address: string;
  /** Undefined, like `path`, when the request line is garbled. */
  readonly method: string | undefined;
  /** Without its host or query, which may hold secrets. */
  readonly path: string | undefined;
  /** The response's status, if the log has one. */
  readonly status: number | undefined;
  /** Those of the wanted headers that the log has, by lower-case name. */
  readonly headers: Readonly<Record<string, string>> | undefined;
  /** The caller, as the application identified it. */
  readonly caller: { readonly id: string; readonly tier: string } | undefined;
  /** Set where the log gave a chain of addresses for the client. `address` is then the last of them. */
  readonly chained?: true;
}

/** What a request asked for. */
export type RequestTarget = Pick<LogEntry, 'method' | 'path'>;

const GARBLED: RequestTarget = { method: undefined, path: undefined };

/** A method and a target, which must look like a path unless a protocol follows. */
const REQUEST_LINE = /^([A-Za-z-]{1,20}) (?:(\S+) HTTP\/[\d.]+|(\/\S*))$/;

/** Reads a request line such as `GET /users?page=2 HTTP/1.1`. */
export function parseRequestLine(line: string): RequestTarget {
  const match = REQUEST_LINE.exec(line);
  return match === null ? GARBLED : toTarget(match[1], match[2] ?? match[3]);
}

/** The target of a request whose method and URL a log gives apart. */
export function toTarget(method: string | undefined, url: string | undefined): RequestTarget {
  if (url === undefined) return { method: method && toMethod(method), path: undefined };
  return { method: method && toMethod(method), path: detach(pathOf(url)) || '/' };
}

/** A method in capitals. The commonest are shared strings, which take no memory and compare at once. */
export function toMethod(method: string): string {
  if (method === 'GET') return 'GET';
  return method === 'POST' ? 'POST' : detach(method.trim().toUpperCase());
}

/** An HTTP status, or undefined for the `-`, `0` and `null` that servers log when they sent none. */
export function toStatus(value: unknown): number | undefined {
  const status = typeof value === 'string' ? Number(value) : value;
  return typeof status === 'number' && status >= 100 && status <= 599 ? status : undefined;
}

/** The address in `address:port`. An IPv6 address need not be in brackets, since the port is always there. */
export function withoutPort(peer: string): string {
  return peer.replace(/:\d+$/, '');
}

const ENTRY_BYTES = 160;

/** Roughly the memory that an entry takes. */
export function bytesOf({ address, method, path, headers, caller }: LogEntry): number {
  let bytes = ENTRY_BYTES + address.length + (method?.length ?? 0) + (path?.length ?? 0);
  if (caller !== undefined) bytes += ENTRY_BYTES / 2 + caller.id.length + caller.tier.length;
  for (const name in headers) bytes += ENTRY_BYTES / 2 + headers[name].length;
  return bytes;
}
