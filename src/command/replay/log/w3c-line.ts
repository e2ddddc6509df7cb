import { detach } from '../../../common/text.js';
import { type LogEntry, toStatus, toTarget } from './entry.js';
import type { Fields } from './json-line.js';
import { parseTime } from './time.js';

// The W3C extended format, which CloudFront and IIS write. A `#Fields` line names the columns of the lines after it.

const DIRECTIVE = /^#(Fields|Version|Software|Date|Start-Date|End-Date|Remark):\s*(.*)/i;
/** A value has no spaces. CloudFront writes one as `%20`, and IIS as `+`. */
const ENCODED_SPACE = /%20|\+/g;

/** Keeps the names of one log's columns, which can change in the middle of a file. */
export class W3cColumns {
  #names: readonly string[] | undefined;

  /** Takes in `line` if it is a directive, and says whether it was. */
  readDirective(line: string): boolean {
    const directive = line[0] === '#' ? DIRECTIVE.exec(line) : null;
    if (directive?.[1].toLowerCase() === 'fields') this.#names = directive[2].toLowerCase().split(/\s+/);
    return directive !== null;
  }

  /** The values of `line` by the names of their columns. Undefined if it does not have those columns. */
  recordOf(line: string): Fields | undefined {
    if (this.#names === undefined) return undefined;
    const values = line.split(line.includes('\t') ? '\t' : ' ');
    if (values.length !== this.#names.length) return undefined;
    return Object.fromEntries(this.#names.map((name, column) => [name, values[column]]));
  }
}

/** The request in a record with W3C's names, if any. CloudFront's JSON logs have these names too. */
export function w3cEntryOf(record: Fields, wantedHeaders: readonly string[]): LogEntry | undefined {
  const read = (name: string): string | undefined => {
    const value = record[name];
    return typeof value === 'string' && value !== '-' ? detach(value) : undefined;
  };
  const address = read('c-ip');
  if (address === undefined) return undefined;
  const time = parseTime(`${read('date')} ${read('time')}`) ?? parseTime(record.timestamp);
  if (time === undefined) return undefined;

  let headers: LogEntry['headers'];
  for (const name of wantedHeaders) {
    const value = read(`cs(${name})`) ?? read(name);
    if (value !== undefined) headers = { ...headers, [name]: value.replace(ENCODED_SPACE, ' ') };
  }
  const target = toTarget(read('cs-method'), read('cs-uri-stem') ?? read('cs-uri'));
  return { time, address, ...target, status: toStatus(record['sc-status']), headers, caller: undefined };
}
