// Writes saved runs into the tables of docs/benchmarks.md, and draws the charts again. The lines that the runs do not
// have stay as they are. The text around the tables is written by hand.
//   npm run bench -- redis bucket --json run.json
//   npm run bench:publish -- run.json [more.json ...]
import { readFileSync, writeFileSync } from 'node:fs';
import { barsOf } from './publish/bars.js';
import { chart } from './publish/chart.js';
import { goodputChart } from './publish/goodput.js';
import { tableIn, withRun } from './publish/page.js';
import type { SuiteRun } from './report.js';

const PAGE = 'docs/benchmarks.md';

const runs = process.argv.slice(2).flatMap((file): SuiteRun[] => JSON.parse(readFileSync(file, 'utf8')));
const page = runs.reduce(withRun, readFileSync(PAGE, 'utf8'));
writeFileSync('docs/images/speed.svg', chart(barsOf(page)));
writeFileSync(PAGE, page);

const goodput = tableIn(page, 'overload grid');
if (goodput !== undefined) writeFileSync('docs/images/goodput.svg', goodputChart(goodput));
for (const { suite, whole, rows } of runs)
  console.log(`${suite}: ${rows.length} rows${whole ? ', the whole suite' : ''}`);
