// How a suite's rows are shown. Most rows are a line in a plain table. A few suites also have a grid, in which
// several rows share a line.
import type { Row } from '../harness.js';
import { figure, ratioText } from '../report.js';

/** The head of a plain table. */
export const PLAIN_HEAD: readonly string[] = ['Work', 'Result', 'Against', 'Ratio'];

/** A row as a line of a plain table. */
export function plainLine(row: Row): string[] {
  const { work, ours, unit, peer } = row;
  return [work, `${figure(ours)} ${unit}`, peer ? `${peer.name}: ${figure(peer.value)}` : '', ratioText(row)];
}

/** A place in a grid, and what it says. */
type Cell = [work: string, column: string, text: string];

/** A table in which several rows share a line. */
export interface Grid {
  head: readonly string[];
  /** The cells that a row fills. Undefined if the row belongs in the suite's plain table. */
  cellsOf(row: Row): Cell[] | undefined;
}

const rateAndRatio = (row: Row): string => `${figure(row.ours)}, ${ratioText(row)}`;

/** The grids, by suite. */
export const GRIDS: Readonly<Record<string, Grid | undefined>> = {
  accuracy: {
    head: ['Limiter', 'Most admitted in any minute', 'False refusals of an hourly job'],
    cellsOf({ work, ours }) {
      const column = work.startsWith('false refusals')
        ? 'False refusals of an hourly job'
        : 'Most admitted in any minute';
      return [[work.slice(work.indexOf(': ') + 2), column, String(ours)]];
    },
  },

  redis: {
    head: ['Work', 'On ioredis', 'On node-redis', 'Best peer', 'All on ioredis'],
    cellsOf(row) {
      const [, work, client] = /^(.*), (ioredis|node-redis|ioredis for all)$/.exec(row.work) ?? [];
      if (work === undefined || row.peer === undefined) return undefined;
      if (client === 'ioredis for all') return [[work, 'All on ioredis', ratioText(row)]];
      return [
        [work, `On ${client}`, rateAndRatio(row)],
        [work, 'Best peer', figure(row.peer.value)],
      ];
    },
  },

  memory: {
    head: ['Work', '`consumeSync`', '`await consume`', 'Against hitlimit'],
    cellsOf(row) {
      const [, call, work] = /^(consumeSync|await consume), (.*)$/.exec(row.work) ?? [];
      if (work === undefined) return undefined;
      if (row.peer?.name.includes('hitlimit')) return [[work, 'Against hitlimit', ratioText(row)]];
      return [[work, `\`${call}\``, rateAndRatio(row)]];
    },
  },

  overload: {
    head: ['Work', 'Headgate'],
    cellsOf({ work, ours, unit, peer }) {
      if (!/× capacity, (goodput|p99)$/.test(work)) return undefined;
      const text = `${figure(Math.round(peer?.value ?? ours))}${unit === 'ms' ? ' ms' : '%'}`;
      return [[work, peer?.name ?? 'Headgate', text]];
    },
  },

  outage: {
    head: ['Limiter'],
    cellsOf({ work, unit, ours }) {
      // The sizes of keys are explained in docs/redis.md, and are not shown here.
      if (unit === 'bytes') return [];
      const [fault, limiter] = work.split(': ');
      if (limiter === undefined) return undefined;
      return [[limiter, `${fault.replace(/, longest wait.*/, '')} (${unit})`, figure(ours)]];
    },
  },
};
