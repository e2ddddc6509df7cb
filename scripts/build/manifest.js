// What the build reads from package.json. A new entry point needs only its place in `exports`.
import { readFileSync } from 'node:fs';

export const manifest = JSON.parse(readFileSync('package.json', 'utf8'));

/**
 * The libraries that are copied into dist/, with all that they import, so that users do not install them.
 * The package uses a small part of each, or only the command needs it. They are devDependencies.
 */
export const BUNDLED = ['@noble/hashes', 'cli-progress', 'commander', 'ioredis', 'prom-client', 'yaml', 'zod'];

/** The libraries that are there at run time: npm installs them with the package, or the application brings them. */
export const INSTALLED = Object.keys({ ...manifest.dependencies, ...manifest.peerDependencies });

/** The files that `exports` names under a condition, `import` or `require`. */
export function entryFiles(condition) {
  return Object.values(manifest.exports).flatMap((entry) => entry[condition] ?? []);
}

/** The package that an import names: `zod` for `zod/v4`. Undefined for a file, or a `node:` module. */
export function packageOf(specifier) {
  return /^(?:@[\w.-]+\/)?\w[\w.-]*(?=\/|$)/.exec(specifier)?.[0];
}
