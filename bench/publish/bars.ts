import type { Bar } from './chart.js';
import { tableIn } from './page.js';

/** Each bar's label, and the table, line and column of the page that hold its ratio. */
const BARS: readonly [label: string, table: string, work: string, column: string][] = [
  ['Redis, default window, 32 in flight', 'redis grid', 'sliding window, 32 in flight', 'On ioredis'],
  ['Redis, default window, 256 in flight', 'redis grid', 'sliding window, 256 in flight', 'On ioredis'],
  ['Redis, token bucket, 32 in flight', 'redis grid', 'token bucket, 32 in flight', 'On ioredis'],
  ['Redis, token bucket, 256 in flight', 'redis grid', 'token bucket, 256 in flight', 'On ioredis'],
  ['Redis, one hot key', 'redis grid', 'sliding window, one hot key, 256 in flight', 'On ioredis'],
  ['Redis, one call at a time', 'redis grid', 'sliding window, 1 in flight', 'On ioredis'],
  ['Memory, consumeSync', 'memory grid', 'sliding window, 10,000 keys', '`consumeSync`'],
  ['Memory, await consume', 'memory grid', 'sliding window, 10,000 keys', '`await consume`'],
  ['Express middleware', 'middleware', 'own time, Express, default headers', 'Ratio'],
  ['Fastify plugin', 'middleware', 'own time, Fastify', 'Ratio'],
  ['Hono middleware', 'middleware', 'own time, Hono', 'Ratio'],
  ['NestJS guard', 'middleware', 'own time, NestJS', 'Ratio'],
];

/** The bars of the chart. They are read from the page, so that the chart always agrees with its tables. */
export function barsOf(page: string): Bar[] {
  return BARS.map(([label, name, work, column]) => {
    const { head = [], lines = [] } = tableIn(page, name) ?? {};
    const line = lines.find(([first]) => first === work) ?? [];
    const ratio = Number(/[\d.]+(?=×)/.exec(line[head.indexOf(column)]));
    if (!ratio) throw new Error(`The chart needs a ratio for "${work}" in the table "${name}".`);
    // A ratio of times is turned into a ratio of speeds.
    return { label, ratio: line[1].endsWith(' ns') ? 1 / ratio : ratio };
  });
}
