import { expect, test } from 'vitest';
import { Routes } from '../../src/http/shed/routes.js';

function routes(route?: (path: string) => string | undefined) {
  let made = 0;
  const all = new Routes(() => ({ number: made++ }));
  return (path: string, method = 'GET') => all.gateOf({ method, request: path, reader: { route, target: () => path } });
}

test("a framework's route has one gate for each method, and is asked for once for each shape", () => {
  let asked = 0;
  const gateOf = routes(() => {
    asked++;
    return '/users/:id';
  });
  expect(new Set(['/users/1?tab=x', '/users/a2f', '/users/ann'].map((path) => gateOf(path))).size).toBe(1);
  expect(asked).toBe(2);
  expect(gateOf('/users/1', 'POST')).not.toBe(gateOf('/users/1'));
});

test.each([undefined, () => '/*'])('with no useful names, only a common shape gets its own gate', (route) => {
  const gateOf = routes(route);
  const shared = gateOf('/pages/about');
  for (let id = 0; id < 20; id++) gateOf(`/orders/${id}`);
  expect(gateOf('/orders/777')).not.toBe(shared);
  expect(gateOf('/pages/contact')).toBe(shared);
});

test('a scan of many paths pushes out what is unused, and keeps a route that is in use', () => {
  const gateOf = routes((path) => path);
  const [unused, busy] = [gateOf('/unused'), gateOf('/busy')];
  for (let serial = 0; serial < 3000; serial++) {
    gateOf(`/${String(serial).replace(/\d/g, (digit) => 'abcdefghij'[digit])}`);
    expect(gateOf('/busy')).toBe(busy);
  }
  expect(gateOf('/unused')).not.toBe(unused);
});
