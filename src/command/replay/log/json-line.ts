import { memoize } from '../../../common/cache.js';
import { type LogEntry, parseRequestLine, type RequestTarget, toStatus, toTarget, withoutPort } from './entry.js';
import { parseTime } from './time.js';

/** A JSON object. */
export type Fields = Readonly<Record<string, unknown>>;

const NO_FIELDS: Fields = {};
/** What Caddy, Traefik and pino log in place of a credential. If it were read as a key, all callers would share it. */
const REDACTED = /^\[?redacted\]?$/i;
/** Caddy repeats a request in the lines of its error log and of its handlers. */
const CADDY_OTHER_LOGGER = /^http\.(?!log\.access)/;

/** Parses a JSON object, or gives undefined. */
export function parseFields(line: string): Fields | undefined {
  // A failed parse is slow, and this check avoids most of them.
  if (line[0] !== '{' || !line.endsWith('}')) return undefined;
  try {
    return JSON.parse(line);
  } catch {
    return undefined;
  }
}

/** `value` if it is an object, and otherwise an empty one. */
export function fields(value: unknown): Fields {
  return typeof value === 'object' && value !== null ? (value as Fields) : NO_FIELDS;
}

/**
 * The request that a JSON record describes, if any. `collectedAt` is its wrapper's time. The names that servers give
 * each field are written out here, since reading by a list of names is much slower.
 */
export function entryOf(
  top: Fields,
  wantedHeaders: readonly string[],
  collectedAt: number | undefined,
): LogEntry | undefined {
  const request = fields(top.request ?? top.req ?? top.httpRequest);
  const time = timeOf(top) ?? collectedAt;
  const address = (request === NO_FIELDS ? undefined : addressOf(request)) ?? addressOf(top) ?? envoyAddressOf(top);
  if (time === undefined || address === undefined) return undefined;

  const { method, path } = targetOf(top, request);
  const status = statusOf(top, request);
  if (path === undefined && status === undefined && isAboutSomethingElse(top)) return undefined;
  if (top.logger !== undefined && CADDY_OTHER_LOGGER.test(text(top.logger) ?? '')) return undefined;
  return {
    time,
    address,
    method,
    path,
    status,
    headers: wantedHeaders.length > 0 ? headersOf(top, request, wantedHeaders) : undefined,
    caller: callerOf(top),
  };
}

/** A message such as "listening" has an address too, and so has Envoy's line for a TCP connection. */
function isAboutSomethingElse(top: Fields): boolean {
  return (top.level ?? top.msg ?? top.message ?? top.response_code) !== undefined;
}

/** nginx logs a missing value as nothing, or as a dash. */
function text(value: unknown): string | undefined {
  return typeof value === 'string' && value !== '' && value !== '-' ? value : undefined;
}

function timeOf(top: Fields): number | undefined {
  return (
    parseTime(top.StartUTC ?? top.msec) ??
    parseTime(top.time) ??
    parseTime(top.timestamp ?? top['@timestamp'] ?? top.ts ?? top.time_iso8601 ?? top.time_local) ??
    parseTime(top.start_time ?? top.started_at ?? top.requestTime ?? top.EdgeStartTimestamp)
  );
}

function addressOf(from: Fields): string | undefined {
  const address =
    from.client_ip ??
    from.clientIp ??
    from.ClientHost ??
    from.ip ??
    from.address ??
    from.remote_addr ??
    from.remote_ip ??
    from.remoteAddress ??
    from.remoteAddr ??
    from.remoteIp ??
    from.ClientIP;
  return typeof address === 'string' ? address : undefined;
}

function envoyAddressOf(top: Fields): string | undefined {
  const peer = text(top.downstream_remote_address);
  if (peer === undefined) return text(top.x_forwarded_for ?? top['x-forwarded-for']);
  // Envoy puts an IPv6 address in brackets when it adds a port.
  return peer.includes('.') || peer[0] === '[' ? withoutPort(peer) : peer;
}

function statusOf(top: Fields, request: Fields): number | undefined {
  return toStatus(
    top.status ??
      top.statusCode ??
      top.status_code ??
      top.DownstreamStatus ??
      fields(top.res).statusCode ??
      request.status ??
      top.response_code ??
      fields(top.response).status ??
      top.EdgeResponseStatus,
  );
}

function targetOf(top: Fields, request: Fields): RequestTarget {
  const from = request === NO_FIELDS ? top : request;
  const method = text(
    from.method ??
      from.request_method ??
      from.RequestMethod ??
      from.requestMethod ??
      from.httpMethod ??
      from.ClientRequestMethod,
  );
  const url = text(
    from.request_uri ??
      from.originalUrl ??
      from.path ??
      from.uri ??
      from.url ??
      from.RequestPath ??
      from.requestUrl ??
      from['x-envoy-origin-path'] ??
      from.ClientRequestURI ??
      from.ClientRequestPath ??
      from.resourcePath,
  );
  const whole = method !== undefined && url !== undefined;
  return !whole && typeof top.request === 'string' ? parseRequestLine(top.request) : toTarget(method, url);
}

/** An `id` with no `tier` is more likely the request's than the caller's. */
function callerOf({ id, tier }: Fields): LogEntry['caller'] {
  const caller = typeof id === 'number' ? String(id) : text(id);
  return caller !== undefined && typeof tier === 'string' ? { id: caller, tier } : undefined;
}

function headersOf(top: Fields, request: Fields, wanted: readonly string[]): LogEntry['headers'] {
  const logged = fields(request.headers ?? top.headers);
  let found: Record<string, string> | undefined;
  for (const name of wanted) {
    const value = headerIn(logged, name) ?? fieldForHeader(top, name);
    const joined = text(Array.isArray(value) ? value.filter(text).join(', ') : value);
    if (joined !== undefined && !REDACTED.test(joined)) found = { ...found, [name]: joined };
  }
  return found;
}

const MAX_HEADER_NAMES = 100;

/** The names of the field that holds a header: nginx's, Traefik's, and the two that are usual with Envoy. */
const fieldNamesOf = memoize(MAX_HEADER_NAMES, (header) => {
  const underscored = header.replaceAll('-', '_');
  const capitalised = header.replace(/(?<=^|-)[a-z]/g, (letter) => letter.toUpperCase());
  // A bare name of one word, such as `host`, is more likely to mean something else.
  return [`http_${underscored}`, `request_${capitalised}`, ...(header.includes('-') ? [header, underscored] : [])];
});

function fieldForHeader(top: Fields, header: string): unknown {
  for (const name of fieldNamesOf(header)) if (top[name] !== undefined) return top[name];
  return undefined;
}

function headerIn(logged: Fields, name: string): unknown {
  for (const each in logged) if (each.length === name.length && each.toLowerCase() === name) return logged[each];
  return undefined;
}
