import { stripVTControlCharacters } from 'node:util';
import { parseCommonLine } from './common-line.js';
import type { Entry } from './entry.js';
import { parseJsonLine } from './json-line.js';

/** Servers refuse requests far shorter than this. */
export const MAX_LINE = 128 * 1024;

/** Reads a trimmed line in any of the formats, or gives undefined. It never throws. */
export function parseLine(line: string, wantedHeaders: readonly string[] = []): Entry | undefined {
  if (line.length > MAX_LINE) return undefined;
  // As `docker compose logs` colours them.
  const plain = line[0] === '\u001b' ? stripVTControlCharacters(line) : line;
  return plain[0] === '{' ? parseJsonLine(plain, wantedHeaders) : parseCommonLine(plain, wantedHeaders);
}
