import { detach } from '../../../common/text.js';
import { parseAddress } from '../../../http/identity/address.js';
import { FORWARDED_FOR, type LogEntry, parseRequestLine, toMethod, toStatus } from './entry.js';
import { parseTime } from './time.js';

/** A line with no prefix, user or escape. Nearly all lines are like this, and one match reads them in half the time. */
const USUAL =
  /^([\da-f:.]+|[\w.-]+) - - \[([^[\]]+)\] "([A-Z]{3,7}) (\/[^\s"\\?#]*)(?:\?[^\s"\\]*)? HTTP\/[\d.]+" ([1-5]\d\d) /;
/** A word before a dash, which is how the ident field is nearly always written. */
const BEFORE_DASH = /(?<=^| )(?!- )\S+(?= - )/g;
/** A word before an ident and a user. */
const THIRD_FROM_END = /(?<=^| )\S+(?= \S+ \S+ $)/;
/** A client chooses its user name, so a line can have any number of words before a dash. */
const MAX_CANDIDATES = 8;
/** The request line ends at the first quote that is not escaped and has a status after it. */
const REQUEST_AND_STATUS = /((?:[^\\]|\\.)*?)" (\d{3}|-)(?: |$)/y;
/** nginx's `main` format adds X-Forwarded-For after the combined format's referrer and user agent. */
const FORWARDED_FOR_FIELD = /\S+(?: "(?:[^"\\]|\\.)*"){2} "([^"]*)"/y;
const ESCAPE = /\\(?:x([\da-f]{2})|(["\\]))/gi;

/** Reads a line in the common or combined format that has nothing unusual in it, or gives undefined. */
export function parseUsualLine(line: string, wantedHeaders: readonly string[]): LogEntry | undefined {
  const usual = USUAL.exec(line);
  const time = usual === null ? undefined : parseTime(usual[2]);
  if (usual === null || time === undefined) return undefined;
  return {
    time,
    address: detach(usual[1]),
    method: toMethod(usual[3]),
    path: detach(usual[4]),
    status: Number(usual[5]),
    headers: wantedHeaders.includes(FORWARDED_FOR) ? forwardedFor(line, usual[0].length) : undefined,
    caller: undefined,
  };
}

/** Reads any line in the common or combined format, or gives undefined. */
export function parseCommonLine(line: string, wantedHeaders: readonly string[]): LogEntry | undefined {
  // The client chooses the user field, but its quotes are escaped, so it cannot forge this mark.
  const timeEnd = line.indexOf('] "');
  const timeStart = line.lastIndexOf('[', timeEnd) + 1;
  if (timeEnd < 0 || timeStart === 0) return undefined;
  const time = parseTime(line.slice(timeStart, timeEnd));
  const client = clientIn(line.slice(0, timeStart - 1));
  REQUEST_AND_STATUS.lastIndex = timeEnd + '] "'.length;
  const request = REQUEST_AND_STATUS.exec(line);
  if (time === undefined || client === undefined || request === null) return undefined;

  const { method, path } = parseRequestLine(request[1]);
  return {
    time,
    address: detach(client),
    method,
    path: path?.includes('\\') ? path.replace(ESCAPE, asSent) : path,
    status: toStatus(request[2]),
    headers: wantedHeaders.includes(FORWARDED_FOR) ? forwardedFor(line, REQUEST_AND_STATUS.lastIndex) : undefined,
    caller: undefined,
  };
}

/**
 * Finds the client in the text before the time. A virtual host or an unknown prefix may come before the client, and
 * a user name with spaces after it. So the first address before a dash is taken, or else the last name before one.
 */
function clientIn(text: string): string | undefined {
  const candidates: RegExpExecArray[] = [];
  for (const match of text.matchAll(BEFORE_DASH)) if (candidates.push(match) === MAX_CANDIDATES) break;
  const client =
    (candidates.length > 1 ? candidates.find(([word]) => parseAddress(word) !== undefined) : undefined) ??
    candidates.at(-1) ??
    THIRD_FROM_END.exec(text);
  if (client === null) return undefined;
  // In a chain of forwarded addresses, each one before the last ends with a comma.
  let start = client.index;
  while (text.endsWith(', ', start)) start = text.lastIndexOf(' ', start - 2) + 1;
  return text.slice(start, client.index + client[0].length);
}

/** Undoes a server's escape. A byte outside ASCII is part of a character, so it is percent-encoded. */
function asSent(_escape: string, hex: string | undefined, character: string): string {
  if (hex === undefined) return character;
  const byte = Number.parseInt(hex, 16);
  return byte < 0x80 ? String.fromCharCode(byte) : `%${hex}`;
}

function forwardedFor(line: string, from: number): LogEntry['headers'] {
  FORWARDED_FOR_FIELD.lastIndex = from;
  const value = FORWARDED_FOR_FIELD.exec(line)?.[1];
  return value === undefined || value === '-' ? undefined : { [FORWARDED_FOR]: detach(value) };
}
