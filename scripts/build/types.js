// Gives each entry point its type declarations. Those of internal files that no entry point refers to are left out.
import { exec } from 'node:child_process';
import { cpSync, readFileSync, rmSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { promisify } from 'node:util';
import { entryFiles, INSTALLED, packageOf } from './manifest.js';

/** Where tsconfig.build.json puts the declarations of all files. */
const ALL = 'dist/types';
/** What follows `from` or `import` in a statement or a type. Lines of comments do not count. */
const SPECIFIERS = /(?<!^\s*\/?\*.*)\b(?:from |import |import\(|require\()['"]([^'"]+)['"]/gm;

const declarationOf = (file) => file.replace(/\.(c?)js$/, '.d.$1ts');

/** Copies the declarations of `files`, and all that they import, into `dir`. */
function copyDeclarations(dir, files) {
  const needed = new Set(files.map((file) => declarationOf(relative(dir, file))));
  for (const file of needed) {
    cpSync(join(ALL, file), join(dir, file));
    for (const [, specifier] of readFileSync(join(ALL, file), 'utf8').matchAll(SPECIFIERS)) {
      const name = packageOf(specifier);
      if (specifier.startsWith('.')) needed.add(declarationOf(join(dirname(file), specifier)));
      else if (name !== undefined && !INSTALLED.includes(name)) {
        throw new Error(`The public types reach ${file}, which imports ${name}. Users do not have that package.`);
      }
    }
  }
}

/** Writes the declarations into dist/esm and dist/cjs. `npm run typecheck` is what checks them. */
export async function writeTypes() {
  await promisify(exec)('npx tsc -p tsconfig.build.json').catch(({ stdout, stderr }) => {
    throw new Error(`tsc failed:\n${stdout}${stderr}`);
  });
  copyDeclarations('dist/esm', entryFiles('import'));
  copyDeclarations('dist/cjs', entryFiles('require'));
  rmSync(ALL, { recursive: true });
}
