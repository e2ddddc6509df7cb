import { Presets, SingleBar } from 'cli-progress';
import type { Log } from './replay/log/log.js';

const REDRAW_MS = 100;

/** Does the work, showing on standard error how much of the logs has been read, if that is a terminal. */
export async function withProgress<Result>(logs: readonly Log[], work: () => Promise<Result>): Promise<Result> {
  if (!process.stderr.isTTY) return work();
  // A pipe's length is unknown.
  const totalBytes = logs.reduce((sum, { sizeBytes = Number.NaN }) => sum + sizeBytes, 0);
  const format = totalBytes > 0 ? '{bar} {percentage}%, {eta_formatted} left' : '{megabytes} MB read';
  // With `linewrap` it leaves the terminal's modes alone, so Ctrl-C has nothing to undo.
  const bar = new SingleBar({ format, clearOnComplete: true, linewrap: true, etaBuffer: 50 }, Presets.shades_classic);
  bar.start(totalBytes || 1, 0, { megabytes: 0 });
  const timer = setInterval(() => {
    const readBytes = logs.reduce((sum, log) => sum + log.readBytes, 0);
    bar.update(readBytes, { megabytes: Math.round(readBytes / 1e6) });
  }, REDRAW_MS);
  try {
    return await work();
  } finally {
    clearInterval(timer);
    bar.stop();
  }
}
