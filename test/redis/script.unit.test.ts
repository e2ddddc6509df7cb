import luaparse from 'luaparse';
import { expect, test } from 'vitest';
import { ALGORITHM_NAMES } from '../../src/stores/redis/lua/algorithms/index.js';
import { MAX_LIMITS_IN_A_LOOP, MAX_SHAPES, Scripts } from '../../src/stores/redis/script.js';

/** What Redis gives a script, as far as this one uses it. */
const GLOBALS = 'ARGV KEYS cjson cmsgpack error ipairs math redis string struct table tonumber unpack'.split(' ');

function undeclaredNames(source) {
  const { globals } = luaparse.parse(source, { luaVersion: '5.1', scope: true });
  return globals.map(({ name }) => name).filter((name) => !GLOBALS.includes(name));
}

const pairs = ALGORITHM_NAMES.flatMap((one) => ALGORITHM_NAMES.map((other) => [[one, other]]));

test('assembled.lua is the script that Redis runs (after a change, run this file with --update)', async () => {
  await expect(new Scripts().plain.source).toMatchFileSnapshot('../../src/stores/redis/lua/assembled.lua');
});

test('no script uses a name that it has not declared', () => {
  const scripts = new Scripts();
  expect(undeclaredNames(scripts.plain.source)).toEqual([]);
  for (const names of [ALGORITHM_NAMES.slice(0, MAX_LIMITS_IN_A_LOOP), ALGORITHM_NAMES.slice(-MAX_LIMITS_IN_A_LOOP)]) {
    expect(undeclaredNames(scripts.forShape([names]).source)).toEqual([]);
    expect(undeclaredNames(scripts.forShape(names.map((name) => [name])).source)).toEqual([]);
  }
  expect(undeclaredNames(scripts.plain.source.replace('local hasBlocks', 'hasBlocks'))).toEqual(['hasBlocks']);
});

test('a store makes scripts for a bounded number of shapes, whatever other stores have done', () => {
  const [first, second] = [new Scripts(), new Scripts()];
  const made = pairs.map((shape) => first.forShape(shape));
  expect(made.map(Boolean)).toEqual(pairs.map((_, index) => index < MAX_SHAPES));
  expect(first.forShape(pairs[0])).toBe(made[0]);
  expect(second.forShape(pairs.at(-1))).toBeDefined();
  expect(second.forShape([Array(MAX_LIMITS_IN_A_LOOP + 1).fill('token-bucket')])).toBeUndefined();
});
