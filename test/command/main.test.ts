import { readFileSync } from 'node:fs';
import { build } from 'esbuild';
import { expect, test } from 'vitest';
import { COMMAND, headgate } from './command.js';

test('help lists the commands and the exit codes', async () => {
  const { code, stdout } = await headgate(['--help']);
  expect(code).toBe(0);
  expect(stdout).toMatch(/check .*replay .*serve .*Exit codes/s);
});

test('the version is the package’s', async () => {
  const { version } = JSON.parse(readFileSync('package.json', 'utf8'));
  expect(await headgate(['--version'])).toEqual({ code: 0, stdout: `${version}\n`, stderr: '' });
});

test.each([
  [[], /Usage: headgate/],
  [['chek'], /Did you mean check/],
  [['replay'], /required option '-p, --policy/],
  [['replay', '-p', 'policy.yaml', '--top', '0'], /Pass a whole number from 1/],
  [
    ['check', '-p', 'policy.yaml', '--reddis=redis://ann:hunter2@localhost'],
    /unknown option '--reddis=redis:\/\/…@localhost'/,
  ],
])('wrong usage exits with 2: %j', async (args, message) => {
  expect(await headgate(args)).toEqual({ code: 2, stdout: '', stderr: expect.stringMatching(message) });
});

/** The bundled libraries that importing `entry` loads, leaving out those behind an `import()`, and the hashes. */
async function librariesLoadedBy(entry) {
  const options = { bundle: true, write: false, metafile: true, format: 'esm', platform: 'node', packages: 'external' };
  const { metafile } = await build({ entryPoints: [entry], ...options });
  const files = new Set([Object.values(metafile.outputs)[0].entryPoint]);
  for (const file of files) {
    for (const { path, kind } of metafile.inputs[file]?.imports ?? []) if (kind !== 'dynamic-import') files.add(path);
  }
  return [...files].flatMap((file) => /libraries\/(?!noble)(.*)\.js$/.exec(file)?.[1] ?? []);
}

test("only the command and the policy loader load the command's libraries", async () => {
  expect(await librariesLoadedBy(COMMAND)).toEqual(['commander']);
  expect((await librariesLoadedBy('dist/esm/policy/index.js')).toSorted()).toEqual(['yaml', 'zod']);
  const { exports } = JSON.parse(readFileSync('package.json', 'utf8'));
  for (const entry of ['.', './redis', './express', './fastify', './hono', './koa', './nest', './node', './fetch']) {
    expect(await librariesLoadedBy(exports[entry].import), entry).toEqual([]);
  }
});
