import { detach } from '../../../common/text.js';
import { type Entry, parseRequestLine, toMethod, toStatus } from './entry.js';
import { parseTime } from './time.js';

/** A line with nothing odd in it. Nearly all are so, and one match reads them in half the time. */
const USUAL = /^(\S+) - - \[([^[\]]+)\] "([A-Z]{3,7}) (\/[^\s"\\?#]*)(?:\?[^\s"\\]*)? HTTP\/[\d.]+" ([1-5]\d\d) /;
/** The client is what precedes the ident and user fields. Before it may come a virtual host, or syslog's prefix. */
const CLIENT = /(?:^| )(\S+) (?:- |\S+ \S+ $)/;
/** The request line ends at the first quote that is not escaped and has a status after it. */
const REQUEST_AND_STATUS = /((?:[^\\]|\\.)*?)" (\d{3}|-)(?: |$)/y;
/** nginx's `main` format adds X-Forwarded-For after the combined format's referrer and user agent. */
const FORWARDED_FOR = /\S+(?: "(?:[^"\\]|\\.)*"){2} "([^"]*)"/y;
const FORWARDING_HEADER = 'x-forwarded-for';
const ESCAPE = /\\(?:x([\da-f]{2})|(["\\]))/gi;

/** Reads a line in the common or combined log format, or gives undefined. */
export function parseCommonLine(line: string, wantedHeaders: readonly string[]): Entry | undefined {
  const usual = wantedHeaders.includes(FORWARDING_HEADER) ? null : USUAL.exec(line);
  const time = usual === null ? undefined : parseTime(usual[2]);
  if (usual === null || time === undefined) return parseAnyLine(line, wantedHeaders);
  return {
    time,
    address: detach(usual[1]),
    method: toMethod(usual[3]),
    path: detach(usual[4]),
    status: Number(usual[5]),
    headers: undefined,
    caller: undefined,
  };
}

function parseAnyLine(line: string, wantedHeaders: readonly string[]): Entry | undefined {
  // The client chooses the user field, but its quotes are escaped, so it cannot forge this mark.
  const timeEnd = line.indexOf('] "');
  const timeStart = line.lastIndexOf('[', timeEnd) + 1;
  if (timeEnd < 0 || timeStart === 0) return undefined;
  const time = parseTime(line.slice(timeStart, timeEnd));
  const client = CLIENT.exec(line.slice(0, timeStart - 1));
  REQUEST_AND_STATUS.lastIndex = timeEnd + '] "'.length;
  const request = REQUEST_AND_STATUS.exec(line);
  if (time === undefined || client === null || request === null) return undefined;

  const { method, path } = parseRequestLine(request[1]);
  return {
    time,
    address: detach(client[1]),
    method,
    path: path?.includes('\\') ? path.replace(ESCAPE, asSent) : path,
    status: toStatus(request[2]),
    headers: wantedHeaders.includes(FORWARDING_HEADER) ? forwardedFor(line, REQUEST_AND_STATUS.lastIndex) : undefined,
    caller: undefined,
  };
}

/** Undoes a server's escape. A byte outside ASCII is part of a character, so it is percent-encoded. */
function asSent(_escape: string, hex: string | undefined, character: string): string {
  if (hex === undefined) return character;
  const byte = Number.parseInt(hex, 16);
  return byte < 0x80 ? String.fromCharCode(byte) : `%${hex}`;
}

function forwardedFor(line: string, from: number): Entry['headers'] {
  FORWARDED_FOR.lastIndex = from;
  const value = FORWARDED_FOR.exec(line)?.[1];
  return value === undefined || value === '-' ? undefined : { [FORWARDING_HEADER]: detach(value) };
}
