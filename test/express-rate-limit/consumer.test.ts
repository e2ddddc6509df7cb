import { spawnSync } from 'node:child_process';
import { expect, test } from 'vitest';

const run = (...args) => spawnSync('npx', args, { encoding: 'utf8' });

test('a CommonJS program passes its Jest tests, with supertest and fake timers', () => {
  const config = {
    roots: ['test/express-rate-limit/consumer'],
    testMatch: ['**/*.spec.cjs'],
    transform: {},
    testTimeout: 30_000,
  };
  const { stdout, stderr } = run('jest', '--json', '--runInBand', '--config', JSON.stringify(config));
  expect(JSON.parse(stdout || '{}'), stderr).toMatchObject({ success: true, numPassedTests: 4 });
});

test('a CommonJS program in TypeScript compiles, however it imports', () => {
  const options = ['--ignoreConfig', '--noEmit', '--strict', '--skipLibCheck', '--module', 'node16'];
  expect(run('tsc', ...options, 'test/express-rate-limit/consumer/types.cts')).toMatchObject({ stdout: '', status: 0 });
});
