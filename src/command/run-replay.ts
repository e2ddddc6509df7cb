import { access, constants, stat, writeFile } from 'node:fs/promises';
import { dirname, resolve } from 'node:path';
import { setFlagsFromString } from 'node:v8';
import { HeadgateError } from '../common/errors.js';
import { loadFields } from '../policy/load.js';
import { withProgress } from './progress.js';
import { Log, STANDARD_INPUT } from './replay/log/log.js';
import { replay } from './replay/replay.js';
import { htmlReport } from './replay/report/html.js';
import { textReport } from './replay/report/text.js';
import type { ReplayCommandOptions } from './replay.js';
import { print } from './terminal.js';

/** Replays the logs and prints the report. */
export async function runReplay(files: readonly string[], options: ReplayCommandOptions): Promise<void> {
  // By default V8 lets garbage grow to three times what is live before it collects.
  setFlagsFromString('--heap-growing-percent=30');
  const { policy, json, html, top, forwarded } = options;
  const fields = await loadFields(policy);
  const logs = await Promise.all(distinct(files).map(Log.open));
  if (html !== undefined) await checkWritable(html);

  const report = await withProgress(logs, () => replay(fields, logs, { top, forwarded }));
  print(json ? JSON.stringify(report, undefined, 2).split('\n') : textReport(report));
  if (html === undefined) return;
  await writeFile(html, htmlReport(report, policy)).catch((cause: Error) => cannotWrite(html, cause.message));
}

/** Overlapping patterns such as `access.log *.log` name a file twice, which would double its requests. */
function distinct(files: readonly string[]): string[] {
  const byPlace = new Map(files.map((file) => [file === STANDARD_INPUT ? file : resolve(file), file]));
  return files.length === 0 ? [STANDARD_INPUT] : [...byPlace.values()];
}

/** Fails before the long work, and before `--html access.log*` can write over the first log. */
async function checkWritable(file: string): Promise<void> {
  const existing = await stat(file).catch(() => undefined);
  if (existing?.size && !/\.html?$/i.test(file)) {
    cannotWrite(file, 'it exists, and is not named as a page. Give --html a file of its own, such as report.html');
  }
  await access(existing ? file : dirname(file), constants.W_OK).catch(({ message }) => cannotWrite(file, message));
}

function cannotWrite(file: string, fault: string): never {
  throw new HeadgateError('INVALID_OPTION', `Cannot write ${file}: ${fault}.`, { option: '--html', value: file });
}
