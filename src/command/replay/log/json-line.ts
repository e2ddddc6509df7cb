import { type Entry, parseRequestLine, type Target, toStatus, toTarget } from './entry.js';
import { parseTime } from './time.js';

type Fields = Readonly<Record<string, unknown>>;

const NO_FIELDS: Fields = {};
/** What Caddy and pino log for a credential. Taken for a value, it would make all callers one. */
const REDACTED = /^\[?redacted\]?$/i;

/**
 * Reads a line of JSON, or gives undefined. It knows the field names of Caddy, Traefik, pino-http and
 * Google Cloud, and nginx's variable names. They are spelt out, since reading by a list of names is much slower.
 */
export function parseJsonLine(line: string, wantedHeaders: readonly string[]): Entry | undefined {
  const top = parseFields(line);
  const request = fields(top.request ?? top.req ?? top.httpRequest);
  const time = timeOf(top);
  const address = addressOf(request) ?? addressOf(top);
  if (time === undefined || address === undefined) return undefined;

  const { method, path } = targetOf(top, request);
  const status = top.status ?? top.statusCode ?? top.status_code ?? top.DownstreamStatus;
  return {
    time,
    address,
    method,
    path,
    status: toStatus(status ?? fields(top.res).statusCode ?? request.status),
    headers: wantedHeaders.length > 0 ? headersOf(top, request, wantedHeaders) : undefined,
    caller: callerOf(top),
  };
}

function parseFields(line: string): Fields {
  // A failed parse is slow, and this spares most of them.
  if (!line.endsWith('}')) return NO_FIELDS;
  try {
    return fields(JSON.parse(line));
  } catch {
    return NO_FIELDS;
  }
}

function fields(value: unknown): Fields {
  return typeof value === 'object' && value !== null ? (value as Fields) : NO_FIELDS;
}

/** nginx logs a missing value as nothing, or as a dash. */
function text(value: unknown): string | undefined {
  return typeof value === 'string' && value !== '' && value !== '-' ? value : undefined;
}

function timeOf(top: Fields): number | undefined {
  return (
    parseTime(top.StartUTC ?? top.msec) ??
    parseTime(top.time) ??
    parseTime(top.timestamp ?? top['@timestamp'] ?? top.ts ?? top.time_iso8601 ?? top.time_local)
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
    from.remoteIp;
  return typeof address === 'string' ? address : undefined;
}

function targetOf(top: Fields, request: Fields): Target {
  const from = request === NO_FIELDS ? top : request;
  const method = text(from.method ?? from.request_method ?? from.RequestMethod ?? from.requestMethod);
  const url = text(from.request_uri ?? from.path ?? from.uri ?? from.url ?? from.RequestPath ?? from.requestUrl);
  const whole = method !== undefined && url !== undefined;
  return !whole && typeof top.request === 'string' ? parseRequestLine(top.request) : toTarget(method, url);
}

/** An `id` with no `tier` is more likely the request's than the caller's. */
function callerOf({ id, tier }: Fields): Entry['caller'] {
  const caller = typeof id === 'number' ? String(id) : text(id);
  return caller !== undefined && typeof tier === 'string' ? { id: caller, tier } : undefined;
}

function headersOf(top: Fields, request: Fields, wanted: readonly string[]): Entry['headers'] {
  const logged = fields(request.headers ?? top.headers);
  let found: Record<string, string> | undefined;
  for (const name of wanted) {
    const value = headerIn(logged, name) ?? top[`http_${name.replaceAll('-', '_')}`];
    const joined = text(Array.isArray(value) ? value.filter(text).join(', ') : value);
    if (joined !== undefined && !REDACTED.test(joined)) found = { ...found, [name]: joined };
  }
  return found;
}

function headerIn(logged: Fields, name: string): unknown {
  for (const each in logged) if (each.length === name.length && each.toLowerCase() === name) return logged[each];
  return undefined;
}
