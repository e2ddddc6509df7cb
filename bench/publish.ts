// Writes a full run into the tables and the chart of docs/benchmarks.md. The prose there is kept by hand.
//   npm run bench -- --all --json results.json && npx tsx bench/publish.ts results.json
import { readFileSync, writeFileSync } from 'node:fs';
import { chart } from './chart.js';
import type { Row } from './harness.js';
import { figure, meetsTarget, targetOf } from './report.js';

const PAGE = 'docs/benchmarks.md';
const rows: (Row & { suite: string })[] = JSON.parse(readFileSync(process.argv[2], 'utf8'));
const of = (...suites: string[]): Row[] => suites.flatMap((name) => rows.filter(({ suite }) => suite === name));

const ratioOf = ({ ours, peer }: Row): number => ours / (peer?.value ?? Number.NaN);
const marked = (row: Row, text: string): string => (meetsTarget(row) ? text : `${text} †`);
const ratioText = (row?: Row): string => (row?.peer === undefined ? '' : marked(row, `${ratioOf(row).toFixed(2)}×`));
const amount = (value: number, { unit }: Row): string => `${figure(value)} ${unit}`;

function table(head: readonly string[], body: readonly (readonly string[])[]): string {
  return [head, head.map(() => '---'), ...body].map((cells) => `| ${cells.join(' | ')} |`).join('\n');
}

function plain(some: readonly Row[]): string {
  const body = some.map((row) => [
    row.work,
    row.peer === undefined ? marked(row, amount(row.ours, row)) : amount(row.ours, row),
    row.peer === undefined ? '' : `${row.peer.name}: ${figure(row.peer.value)}`,
    ratioText(row),
    targetOf(row),
  ]);
  return table(['Work', 'Result', 'Against', 'Ratio', 'Target'], body);
}

/** One line for each work, with our rate and ratio on both clients. */
function redis(): string {
  const find = (work: string): Row | undefined => of('redis').find((row) => row.work === work);
  const body = of('redis').flatMap((row) => {
    const work = /^(.*), ioredis$/.exec(row.work)?.[1];
    const other = find(`${work}, node-redis`);
    if (work === undefined || other === undefined) return [];
    const cells = [row, other].map((each) => `${figure(each.ours)}, ${ratioText(each)}`);
    return [[work, ...cells, figure(row.peer?.value ?? 0), targetOf(row), ratioText(find(`${work}, ioredis for all`))]];
  });
  return table(['Work', 'On ioredis', 'On node-redis', 'Best peer', 'Target', 'All on ioredis'], body);
}

/** One line for each work that both calls do. */
function memory(): string {
  const body = of('memory').flatMap((row) => {
    const work = /^await consume, (.*)$/.exec(row.work)?.[1];
    const [sync, bare] = of('memory').filter((each) => each.work === `consumeSync, ${work}`);
    if (work === undefined) return [];
    return [[work, ...[sync, row].map((each) => `${figure(each.ours)}, ${ratioText(each)}`), ratioText(bare)]];
  });
  return table(['Work', '`consumeSync`', '`await consume`', 'Against hitlimit'], body);
}

function accuracy(): string {
  const body = of('accuracy').map(({ work, ours }) => [work.slice(work.indexOf(': ') + 2), String(ours)]);
  return table(['Limiter', 'Most admitted in any minute'], body);
}

/** One line for each contender, and a column for each fault or flood. */
function outage(): string {
  const cells = of('outage').flatMap((row) => {
    const [work, contender] = row.work.split(': ');
    return row.unit === 'bytes'
      ? []
      : [{ work: `${work.replace(/, longest wait.*/, '')} (${row.unit})`, contender, row }];
  });
  const works = [...new Set(cells.map(({ work }) => work))];
  const body = [...new Set(cells.map(({ contender }) => contender))].map((contender) => [
    contender,
    ...works.map((work) => {
      const row = cells.find((cell) => cell.work === work && cell.contender === contender)?.row;
      return row === undefined ? '' : marked(row, figure(row.ours));
    }),
  ]);
  return table(['Limiter', ...works], body);
}

const TABLES: Record<string, string> = {
  redis: redis(),
  memory: memory(),
  calls: plain(of('memory', 'unused').filter(({ work }) => !/^(consumeSync|await consume),/.test(work))),
  http: plain(of('middleware', 'end-to-end')),
  accuracy: accuracy(),
  outage: outage(),
  rest: plain(of('waiting', 'compat', 'client', 'service', 'replay')),
};

const BARS: Record<string, string> = {
  'Redis, default window, 32 in flight': 'sliding window, 32 in flight, ioredis',
  'Redis, default window, 256 in flight': 'sliding window, 256 in flight, ioredis',
  'Redis, token bucket, 32 in flight': 'token bucket, 32 in flight, ioredis',
  'Redis, token bucket, 256 in flight': 'token bucket, 256 in flight, ioredis',
  'Redis, one hot key': 'sliding window, one hot key, 256 in flight, ioredis',
  'Redis, one call at a time': 'sliding window, 1 in flight, ioredis',
  'Memory, consumeSync': 'consumeSync, sliding window, 10,000 keys',
  'Memory, await consume': 'await consume, sliding window, 10,000 keys',
  'Express middleware': 'own time, Express, default headers',
  'Fastify plugin': 'own time, Fastify',
  'Hono middleware': 'own time, Hono',
  'NestJS guard': 'own time, NestJS',
};

const bars = Object.entries(BARS).map(([label, work]) => {
  const row = rows.find((each) => each.work === work);
  if (row === undefined) throw new Error(`The run has no row "${work}". Make it with --all.`);
  return { label, ratio: row.unit === 'ns' ? 1 / ratioOf(row) : ratioOf(row) };
});
writeFileSync('docs/images/speed.svg', chart(bars));

const filled = readFileSync(PAGE, 'utf8').replace(
  /(<!-- table: (\w+) -->\n).*?(<!-- end -->)/gs,
  (_, opening, name, closing) => `${opening}\n${TABLES[name]}\n\n${closing}`,
);
writeFileSync(PAGE, filled);
