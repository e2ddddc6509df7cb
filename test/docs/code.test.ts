import { spawnSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { expect, test } from 'vitest';
import { loadPolicy } from '../../src/policy/index.js';
import { blocksIn, scratchFolder } from './pages.js';

/** Type-checks each block as a module of its own, in one run. Gives the errors, each at its line of its page. */
function typeErrors(blocks: { page: string; line: number; code: string }[]) {
  const folder = scratchFolder();
  for (const [index, { line, code }] of blocks.entries()) {
    writeFileSync(`${folder}/${index}.ts`, '\n'.repeat(line - 1) + code);
  }
  const project = {
    extends: resolve('tsconfig.json'),
    // With `rootDirs`, a recipe can import the one beside it.
    compilerOptions: {
      rootDirs: ['.', resolve('examples/recipes'), resolve('examples/metered')],
      moduleDetection: 'force',
      noUnusedLocals: false,
      noUnusedParameters: false,
    },
    include: ['*.ts', resolve('test/docs/ambient.d.ts')],
  };
  writeFileSync(`${folder}/tsconfig.json`, JSON.stringify(project));
  const { stdout, stderr } = spawnSync('npx', ['tsc', '-p', folder, '--pretty', 'false'], { encoding: 'utf8' });
  expect(stdout, stderr).not.toBe('');
  const located = stdout.replace(/^\S+\/(\d+)\.ts\((\d+),\d+\)/gm, (_, index, line) => `${blocks[index].page}:${line}`);
  return located.trim().split(/\n(?! )/);
}

test('every TypeScript example type-checks against the built package', () => {
  const blocks = blocksIn('ts', 'typescript');
  // One wrong block shows that the compiler ran, and that the ambient names have their real types.
  const wrong = { page: 'wrong.md', line: 7, code: 'limiter.consume({});' };
  expect(blocks.length).toBeGreaterThan(0);
  expect(typeErrors([...blocks, wrong])).toEqual([expect.stringMatching(/^wrong\.md:7: error TS2345/)]);
}, 120_000);

const policies = blocksIn('yaml', 'yml').filter(({ code }) => /^rules:/m.test(code));

test('the manual has complete policies to load', () => {
  expect(policies.length).toBeGreaterThan(0);
});

test.for(policies)('the policy at $page:$line loads', async ({ code }) => {
  const file = `${scratchFolder()}/policy.yaml`;
  writeFileSync(file, code);
  expect((await loadPolicy(file)).rules.length).toBeGreaterThan(0);
});
