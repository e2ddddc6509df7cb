// Compiles src/ twice: to ES modules in dist/esm and to CommonJS in dist/cjs, each with its types.
import { spawnSync } from 'node:child_process';
import { mkdirSync, rmSync, writeFileSync } from 'node:fs';

rmSync('dist', { recursive: true, force: true });

await import('./bundle-pages.js');

for (const project of ['tsconfig.build.json', 'tsconfig.cjs.json']) {
  const { status } = spawnSync(`npx tsc -p ${project}`, { stdio: 'inherit', shell: true });
  if (status !== 0) process.exitCode = 1;
}
mkdirSync('dist/cjs', { recursive: true });
writeFileSync('dist/cjs/package.json', '{ "type": "commonjs", "sideEffects": false }\n');
