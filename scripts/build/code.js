// Bundles src/ into one file for each entry point. Code that several of them use goes into shared/, once.
// Each bundled library goes into libraries/.
import { builtinModules } from 'node:module';
import { build } from 'rolldown';
import { esmExternalRequirePlugin } from 'rolldown/plugins';
import { minifySync } from 'rolldown/utils';
import { BUNDLED, INSTALLED, packageOf } from './manifest.js';

const NODE_MODULES = builtinModules.flatMap((name) => [name, `node:${name}`]);
/** The libraries name their errors after their classes, so those names stay. */
const MINIFY = { mangle: { toplevel: true, keepNames: true }, compress: false };
/** Where the bundler takes its code for decorators from. */
const COMPILER_HELPERS = '@oxc-project/runtime';

/** Whether an import stays an import. A library that package.json does not account for fails the build. */
function isExternal(specifier, importer) {
  // A .cts file wraps an entry point. Bundling its `require` would make every module behind it load lazily.
  if (importer?.endsWith('.cts')) return true;
  // A plugin deals with Node's own modules.
  if (NODE_MODULES.includes(specifier)) return false;
  if (specifier.startsWith('cloudflare:')) return true;
  const name = packageOf(specifier);
  if (name === undefined || importer === undefined || /[\\/]node_modules[\\/]/.test(importer)) return false;
  if (BUNDLED.includes(name) || name === COMPILER_HELPERS) return false;
  if (INSTALLED.includes(name)) return true;
  throw new Error(`${importer} imports ${name}. Make it a peer in package.json, or add it to BUNDLED in the build.`);
}

/** A file for each bundled library. It also takes in what the library imports. */
const LIBRARY_FILES = BUNDLED.map((name) => ({
  name: `libraries/${name.replace('@', '').replace('/', '-')}`,
  test: (file) => file.replaceAll('\\', '/').includes(`/node_modules/${name}/`),
}));
const isLibrary = (chunk) => chunk.name.startsWith('libraries/');

/** Minifies only the libraries. Our own code stays readable, for stack traces and debuggers. */
const minifyLibraries = {
  name: 'minify-libraries',
  renderChunk: (code, chunk) => (isLibrary(chunk) ? minifySync(chunk.fileName, code, MINIFY).code : null),
};

/**
 * Writes `files`, as package.json names them, into dist/esm or dist/cjs. Each is made from the file at the same place
 * in src/. Gives the paths of all the files that went into them.
 */
export async function bundleCode(format, files) {
  const names = files.map((file) => file.replace(/^\.\/dist\/\w+\//, ''));
  const { output } = await build({
    input: Object.fromEntries(names.map((name) => [name, `src/${name.replace(/js$/, 'ts')}`])),
    external: isExternal,
    // For the platform `node`, every entry point would import `node:module`, which browsers and edge runtimes lack.
    platform: 'neutral',
    resolve: { mainFields: ['module', 'main'] },
    // A bundled CommonJS library may use this name, which an ES module does not have.
    transform: { define: format === 'esm' ? { __dirname: 'import.meta.dirname' } : {} },
    plugins: [esmExternalRequirePlugin({ external: NODE_MODULES }), minifyLibraries],
    preserveEntrySignatures: 'strict',
    onLog: (level, log, report) => report(level === 'warn' ? 'error' : level, log),
    output: {
      dir: `dist/${format}`,
      format,
      entryFileNames: '[name]',
      chunkFileNames: (chunk) => (isLibrary(chunk) ? '[name].js' : 'shared/[name].js'),
      codeSplitting: { groups: LIBRARY_FILES },
      minify: false,
      minifyInternalExports: false,
      // The declarations have the TSDoc, and the licences have a file of their own.
      comments: { jsdoc: false, legal: false },
      exports: 'named',
      esModule: true,
      strict: true,
    },
  });
  return output.flatMap((chunk) => chunk.moduleIds);
}
