import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll } from 'vitest';

const root = mkdtempSync(join(tmpdir(), 'headgate-files-'));
afterAll(() => rmSync(root, { recursive: true }));

/** Saves a file in a folder of its own, which goes when the tests end, and returns its path. */
export function save(name, content) {
  const file = join(mkdtempSync(join(root, 'f')), name);
  writeFileSync(file, content);
  return file;
}
