// Builds the package: ES modules and the command in dist/esm, and CommonJS in dist/cjs, each with its types.
import { chmodSync, rmSync, writeFileSync } from 'node:fs';
import { bundleCode } from './build/code.js';
import { writeLicences } from './build/licences.js';
import { entryFiles, manifest } from './build/manifest.js';
import { writeTypes } from './build/types.js';
// This import writes src/dashboard/assets.ts, which the rest of the build reads.
import { bundledInPages } from './bundle-pages.js';

rmSync('dist', { recursive: true, force: true });

// A .cjs entry point is a wrapper of the index.js beside it.
const wrapped = entryFiles('require').map((file) => file.replace(/[^/]+\.cjs$/, 'index.js'));

const [bundledInEsm, bundledInCjs] = await Promise.all([
  bundleCode('esm', [...entryFiles('import'), manifest.bin.headgate]),
  bundleCode('cjs', [...entryFiles('require'), ...wrapped]),
  writeTypes(),
]);
writeLicences([...bundledInEsm, ...bundledInCjs, ...bundledInPages]);
writeFileSync('dist/cjs/package.json', '{ "type": "commonjs", "sideEffects": false }\n');
chmodSync(manifest.bin.headgate, 0o755);
