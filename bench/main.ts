// Runs the cases in ./suites, each in a child process, and prints a line for each comparison.
//   npm run bench                  the headline cases
//   npm run bench -- --all         every case
//   npm run bench -- redis bucket  one suite's cases, or those of them whose names hold all the further words
//   npm run bench -- --json FILE   also saves the rows, for ./publish.ts
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync, writeFileSync } from 'node:fs';
import { parseArgs } from 'node:util';
import type { Case, Row } from './harness.js';
import { formatRow, meetsTarget, type SuiteRun } from './report.js';

const { values, positionals: words } = parseArgs({
  allowPositionals: true,
  options: { all: { type: 'boolean' }, json: { type: 'string' }, child: { type: 'string' } },
});

async function casesOf(suite: string): Promise<Case[]> {
  return (await import(`./suites/${suite}.js`)).default;
}

function chosen({ name, wide }: Case): boolean {
  if (words.length === 0) return values.all === true || wide !== true;
  return words.slice(1).every((word) => name.toLowerCase().includes(word.toLowerCase()));
}

/** A case's rows, or undefined if it failed. */
async function runInChild(suite: string, index: number): Promise<Row[] | undefined> {
  const execArgv = [...process.execArgv, '--expose-gc'];
  const child = fork(process.argv[1], ['--child', suite, String(index)], { execArgv, serialization: 'advanced' });
  let rows: Row[] = [];
  child.on('message', (message) => {
    rows = message as Row[];
  });
  const [code] = await once(child, 'close');
  return code === 0 ? rows : undefined;
}

async function runSuite(suite: string): Promise<SuiteRun> {
  const cases = await casesOf(suite);
  const run: SuiteRun = { suite, whole: cases.every(chosen), rows: [] };
  if (cases.some(chosen)) console.log(`\n${suite}`);
  for (const [index, each] of cases.entries()) {
    if (!chosen(each)) continue;
    const rows = await runInChild(suite, index);
    if (rows === undefined) {
      console.error(`  The case "${each.name}" failed.`);
      process.exitCode = 1;
      run.whole = false;
    }
    for (const row of rows ?? []) {
      console.log(formatRow(row));
      run.rows.push(row);
    }
  }
  return run;
}

async function runAll(): Promise<void> {
  const suites = readdirSync(new URL('suites', import.meta.url)).map((file) => file.replace(/\.ts$/, ''));
  const runs: SuiteRun[] = [];
  for (const suite of suites.filter((each) => words.length === 0 || each === words[0])) {
    const run = await runSuite(suite);
    if (run.rows.length > 0) runs.push(run);
    // The file is written after each suite, so that stopping a long run loses little.
    if (values.json !== undefined) writeFileSync(values.json, JSON.stringify(runs, null, 2));
  }
  const rows = runs.flatMap((run) => run.rows);
  if (rows.length > 0) {
    console.log(`\nRows that miss their targets: ${rows.filter((row) => !meetsTarget(row)).length} of ${rows.length}.`);
  } else {
    console.error(`Nothing was measured. The suites are: ${suites.join(', ')}.`);
    process.exitCode = 1;
  }
}

if (values.child === undefined) {
  await runAll();
} else {
  const rows = await (await casesOf(values.child))[Number(words[0])].run();
  process.send?.(rows, () => process.exit());
}
