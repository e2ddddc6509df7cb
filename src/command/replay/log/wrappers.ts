import { stripVTControlCharacters } from 'node:util';
import { type Fields, fields } from './json-line.js';
import { parseTime } from './time.js';

/** What the wrappers around a line say about it. A wrapper is what a container runtime or a log collector adds. */
export interface Wrapping {
  /** Names the container and stream. Lines of one source belong together. */
  source: string;
  /** When the line was collected. It is used only where the line has no time of its own. */
  time: number | undefined;
  /** How many times the line was written. rsyslog can fold equal lines into one. */
  repeats: number;
}

/** What one wrapper holds. */
export interface Unwrapped {
  readonly content: string | Fields;
  /** Whether the line goes on in the next one from the same source. Container runtimes split lines at 16 KB. */
  readonly partial: boolean;
}

const ISO_TIME = String.raw`\d{4}-\d\d-\d\dT[\d:.]+(?:Z|[+-]\d\d:?\d\d)?`;
const STRUCTURED_DATA = String.raw`(?:-|(?:\[(?:[^\]\\]|\\.)*\])+)`;

/** Each matches one prefix, and they may follow each other in any order. The named groups fill in a `Wrapping`. */
const PREFIXES = [
  // containerd and CRI-O, in /var/log/pods
  `(?<time>${ISO_TIME}) (?<source>stdout|stderr) (?<tag>[FP])(?: |$)`,
  // docker logs -t, kubectl logs --timestamps, rsyslog's files, journalctl -o short-iso
  String.raw`(?<time>${ISO_TIME})\s+`,
  // Docker Compose and Swarm
  String.raw`(?<source>[\w.@-]+) +\| ?`,
  // kubectl logs --prefix
  String.raw`\[(?<source>pod/[^\s\]]+)\] `,
  // The file name that grep adds
  String.raw`(?=[^\s:]*log)[^\s:]+:(?!\d* )`,
  // RFC 5424, perhaps after its length
  String.raw`(?:\d+ )?<\d{1,3}>1 (?<time>\S+) (?<source>\S+ \S+ \S+) \S+ ${STRUCTURED_DATA} `,
  // The priority and time of RFC 3164 and of journalctl
  String.raw`(?:\d+ )?<\d{1,3}>`,
  String.raw`[A-Z][a-z]{2} +\d\d? [\d:.]{8,15} `,
  // Their host and program. What comes before a dash is a client, such as nginx's `unix:`.
  String.raw`(?<source>(?:\S+ )?[^\s:]+): (?!- )`,
  // journalctl -o export
  'MESSAGE=',
  // Caddy's console format
  String.raw`(?<time>\d{4}/\d\d/\d\d [\d:.]+)\t\S+\t(?=http\.log\.access)`,
].map((pattern) => new RegExp(`^${pattern}`));

const REPEATED = /^message repeated (\d{1,4}) times: \[ ?(.*)\]$/;

/** Removes the first prefix from `text`, and notes in `wrapping` what it said. Gives undefined if there is none. */
export function removePrefix(text: string, wrapping: Wrapping): Unwrapped | undefined {
  if (text.includes('\u001b[')) return { content: stripVTControlCharacters(text), partial: false };
  const repeated = REPEATED.exec(text);
  if (repeated !== null) {
    wrapping.repeats = Number(repeated[1]);
    return { content: repeated[2], partial: false };
  }
  for (const prefix of PREFIXES) {
    const match = prefix.exec(text);
    if (match === null) continue;
    const { time, source = '', tag } = match.groups ?? {};
    wrapping.source += source;
    wrapping.time = parseTime(time?.replaceAll('/', '-')) ?? wrapping.time;
    return { content: text.slice(match[0].length), partial: tag === 'P' };
  }
  return undefined;
}

/** Docker splits a line at 16,384 bytes. This is a little less, in case the cut fell inside a character. */
const DOCKER_PIECE_BYTES = 16_000;

/** Opens the JSON objects that carry another program's line: those of Docker, journald, Google Cloud and collectors. */
export class Envelopes {
  /** Docker keeps each line's end in `log`, so a piece is known by having none. Fluent Bit and others remove it. */
  #keepsLineEnds = false;

  /** What `record` carries, if anything. It notes in `wrapping` what the record says about that. */
  open(record: Fields, wrapping: Wrapping): Unwrapped | undefined {
    const carried = record.log ?? record.MESSAGE ?? record.textPayload ?? record.jsonPayload ?? record.message;
    // journald writes a message that has control characters as an array of bytes.
    const content = Array.isArray(carried) ? Buffer.from(carried.filter(Number.isInteger)).toString() : carried;
    if (typeof content !== 'string' && (content === null || typeof content !== 'object')) return undefined;

    const source = record.CONTAINER_ID ?? record.stream;
    if (typeof source === 'string') wrapping.source += source;
    wrapping.time = parseTime(record.time ?? record.timestamp ?? record.__REALTIME_TIMESTAMP) ?? wrapping.time;
    if (typeof content !== 'string') return { content: fields(content), partial: false };
    return { content, partial: record.CONTAINER_PARTIAL_MESSAGE === 'true' || this.#isDockerPiece(record, content) };
  }

  #isDockerPiece({ log, stream }: Fields, content: string): boolean {
    if (log === undefined || stream === undefined) return false;
    const ended = content.endsWith('\n');
    this.#keepsLineEnds ||= ended;
    return !ended && (this.#keepsLineEnds || Buffer.byteLength(content) >= DOCKER_PIECE_BYTES);
  }
}
