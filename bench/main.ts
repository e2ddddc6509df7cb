// Runs the cases in ./suites, each in a child process, and prints a line for each comparison.
//   npm run bench                  the headline cases
//   npm run bench -- --all         every case
//   npm run bench -- redis bucket  one suite's cases, or those of them whose names hold all the further words
//   npm run bench -- --json FILE   also saves the rows
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync, writeFileSync } from 'node:fs';
import { parseArgs } from 'node:util';
import type { Case, Row } from './harness.js';
import { formatRow } from './report.js';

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

async function runInChild(suite: string, index: number): Promise<Row[]> {
  const execArgv = [...process.execArgv, '--expose-gc'];
  const child = fork(process.argv[1], ['--child', suite, String(index)], { execArgv, serialization: 'advanced' });
  let rows: Row[] = [];
  child.on('message', (message) => {
    rows = message as Row[];
  });
  const [code] = await once(child, 'close');
  if (code !== 0) process.exitCode = 1;
  return rows;
}

async function runAll(): Promise<void> {
  const saved: (Row & { suite: string })[] = [];
  for (const file of readdirSync(new URL('suites', import.meta.url))) {
    const suite = file.replace(/\.ts$/, '');
    if (words.length > 0 && suite !== words[0]) continue;
    const indexes = (await casesOf(suite)).flatMap((each, index) => (chosen(each) ? [index] : []));
    if (indexes.length > 0) console.log(`\n${suite}`);
    for (const index of indexes) {
      for (const row of await runInChild(suite, index)) {
        console.log(formatRow(row));
        saved.push({ suite, ...row });
      }
    }
  }
  if (values.json !== undefined) writeFileSync(values.json, JSON.stringify(saved, null, 2));
}

if (values.child === undefined) {
  await runAll();
} else {
  const rows = await (await casesOf(values.child))[Number(words[0])].run();
  process.send?.(rows, () => process.exit());
}
