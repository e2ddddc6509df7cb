import { HeadgateError } from '../../../common/errors.js';
import type { LogEntry } from './entry.js';
import type { Log } from './log.js';

/** This many late lines in a row mean that the log's clock went back, and not that a few requests were slow. */
const RUN_LENGTH = 1000;
/** Enough for the end of summer time, in a log whose times have no zone. */
const MAX_STEP_MS = 2 * 3_600_000;
/** How far apart a server's neighbouring lines may be, and still count as in order. */
const SLACK_MS = 60_000;

/**
 * A log's entries. Where its clock was set back further than sorting can repair, the later times are moved forward by
 * that step. Otherwise all those requests would be decided at one instant. `settled` gives the latest time that has
 * been decided: an entry before it can no longer be put in order.
 */
export async function* acrossClockSteps(
  log: Log,
  wantedHeaders: readonly string[],
  settled: () => number,
): AsyncGenerator<LogEntry[], void> {
  let start: number | undefined;
  let reached = -Infinity;
  const run: LogEntry[] = [];
  for await (const batch of log.read(wantedHeaders)) {
    start ??= batch[0].time;
    const lateBefore = settled();
    const entries: LogEntry[] = [];
    for (const logged of batch) {
      const entry = later(logged, log.setBackMs);
      if (entry.time >= lateBefore) {
        if (run.length > 0) entries.push(...run.splice(0));
        entries.push(entry);
        reached = entry.time;
      } else if (run.push(entry) === RUN_LENGTH) {
        const stepMs = isJumbled(run) ? 0 : stepOf(start, Math.max(reached, lateBefore), run[0].time);
        log.setBackMs += stepMs;
        entries.push(...run.splice(0).map((each) => later(each, stepMs)));
      }
    }
    if (entries.length > 0) yield entries;
  }
  if (run.length > 0) yield run;
}

function later(entry: LogEntry, byMs: number): LogEntry {
  return byMs === 0 ? entry : { ...entry, time: entry.time + byMs };
}

/** Sockets that close together are logged together, each under the time when it opened. */
function isJumbled(run: readonly LogEntry[]): boolean {
  return run.filter(({ time }, at) => at > 0 && time < run[at - 1].time - SLACK_MS).length > run.length / 10;
}

/** The size of a clock's step. A long jump, or one back to the log's start, is where another log begins: that throws. */
function stepOf(start: number, from: number, to: number): number {
  if (from - to > MAX_STEP_MS || to < start + SLACK_MS) throw disordered(from, to);
  return from - to;
}

/** The error for a log whose figures would be false, as it goes back `from` one time `to` another. */
export function disordered(from: number, to: number): HeadgateError {
  const [newer, older] = [from, to].map((time) => new Date(time).toISOString());
  const remedy =
    'If it is several logs joined together, pass them as separate files, in any order; gzip needs no zcat. Otherwise sort it, oldest first.';
  return new HeadgateError(
    'INVALID_LOG',
    `The log goes back from ${newer} to ${older}, too far to be put in order. ${remedy}`,
  );
}
