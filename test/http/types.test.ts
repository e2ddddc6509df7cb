import { spawnSync } from 'node:child_process';
import { expect, test } from 'vitest';

test('each adapter types its request in every callback, and takes options that name no framework', () => {
  const { status, stdout } = spawnSync('npx', ['tsc', '-p', 'test/http/typed'], { encoding: 'utf8' });
  expect({ status, stdout }).toEqual({ status: 0, stdout: '' });
});
