import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { rateLimit } from '../../src/adapters/fastify/index.js';
import { plainEngine } from '../../src/http/plain-request.js';
import { FRAMEWORKS, framework, onFastify, ROUTES } from './frameworks.js';

const pick = (...choices) => fc.constantFrom(...choices);
/** Mostly `usual`, so that enough spellings still reach a handler. */
const mostly = (usual, ...odd) =>
  fc.oneof({ arbitrary: fc.constant(usual), weight: 5 }, { arbitrary: pick(...odd), weight: 1 });

const escaped = (letter) => `%${letter.charCodeAt(0).toString(16)}`;
const word = (text) =>
  mostly(text, text.toUpperCase(), escaped(text[0]) + text.slice(1), text.replace(/./g, escaped), `${text};a=1`);
const parameter = pick('1', '', '.', '..', '%2e%2E', 'a%2Fb', 'a\\b', '%zz', '%ff', 'a;b', 'é', '%25', '..%2Fhealth');
const slash = mostly('/', '//', '\\', '/./', '/x/../', '/x/%2e%2e/', '/health/../', '/x//../../', '%2F', '/\\');
const start = mostly(
  '',
  'http://host',
  'HTTP://host:80',
  '//host',
  '/\\host',
  'http://u@host',
  'http://a;b',
  'http://',
  '/..',
  '/health/..',
);
const end = mostly('', '/', '//', '?a=/health', '#x', ';a', '/.', '/x/..', '\\', '\u00a0', '?', '/?', '#/../health');

const spelling = pick(...ROUTES.filter(([, route]) => route !== '/')).chain(([method, route]) => {
  const segments = route.split('/').slice(1);
  const parts = segments.flatMap((segment) => [slash, segment === ':id' ? parameter : word(segment)]);
  return fc.record({
    method: method === 'POST' ? pick('POST') : pick('GET', 'HEAD'),
    path: fc.tuple(start, ...parts, end).map((each) => each.join('')),
  });
});

const routerOptions = {
  caseSensitive: false,
  ignoreTrailingSlash: true,
  ignoreDuplicateSlashes: true,
  useSemicolonDelimiter: true,
};
const widened = framework('Fastify with every leniency', rateLimit, onFastify({ routerOptions }));

describe.each([...FRAMEWORKS, widened])('$name', ({ guard }) => {
  test('no spelling reaches a handler while missing its rule, or borrows an exception', async () => {
    const rules = ROUTES.map(([method, route]) => ({
      name: route,
      methods: method === 'ALL' ? undefined : [method],
      paths: [route],
      limit: '1000000/1m',
    }));
    rules.push({ name: 'rest', limit: '1000000/1m', except: ['/health', '/health/*'] });
    let reached;
    const { send } = await guard({ rules }, ({ route, decision }) => {
      reached = { route, rules: decision?.limits.map(({ name }) => name) ?? [] };
      return { body: 'ok' };
    });
    let oddArrivals = 0;
    const property = fc.asyncProperty(spelling, async ({ method, path }) => {
      reached = undefined;
      // A connection each, since a server closes one that brought a malformed path.
      await send(path, { method, agent: false });
      if (reached === undefined) return;
      if (path !== reached.route.replace(':id', '1')) oddArrivals++;
      expect(reached.rules).toContain(reached.route);
      if (reached.route !== '/health') expect(reached.rules).toContain('rest');
    });
    await fc.assert(property, { numRuns: Number(process.env.SPELLINGS ?? 400) });
    expect(oddArrivals).toBeGreaterThan(30);
  });
});

describe('patterns', () => {
  const covers = (options, path) => plainEngine({ limit: '9/1m', ...options }).check({ path }) !== undefined;

  test.each([
    [
      '/api/*',
      ['/api', '/api/', '/API/a/b', '/%61pi/x', '/x/../api', '/api%2Fx', 'http:///host/api'],
      ['/', '/apis', '/x/api'],
    ],
    ['/users/:id', ['/users/1', '/users/1/', '/users/', '/users/..', '/users/a\\b'], ['/users', '/users/1/posts']],
    ['/café', ['/caf%C3%A9', '/CAF%c3%89', '/café'], ['/cafe']],
    ['/v1/things%3Abatch', ['/v1/things:batch', '/v1/things%3abatch'], ['/v1/things']],
    ['/', ['/', '//', '/?a', 'http://host'], ['/a', '']],
  ])('%s matches widely', (pattern, matched, missed) => {
    expect(matched.filter((path) => !covers({ paths: [pattern] }, path))).toEqual([]);
    expect(missed.filter((path) => covers({ paths: [pattern] }, path))).toEqual([]);
  });

  test.each([
    ['/health', ['/health', '/health?full=1'], ['/health/', '/HEALTH', '/%68ealth', '//health', '/x/../health']],
    [
      '/files/*',
      ['/files', '/files/', '/files/a%20b.css'],
      ['/files/../a', '/files/%2e%2e/a', '/files/..;/a', '/filesx'],
    ],
    ['/a.b/:id', ['/a.b/1'], ['/axb/1', '/a.b/', '/a.b/..', '/a.b/1%2F2']],
  ])('an exception for %s matches exactly', (pattern, exempt, limited) => {
    expect(exempt.filter((path) => covers({ except: [pattern] }, path))).toEqual([]);
    expect(limited.filter((path) => !covers({ except: [pattern] }, path))).toEqual([]);
  });

  test('the most specific pattern is the route, in any order', () => {
    const paths = ['/*', '/users/*', '/users/:id', '/users/me'];
    for (const order of [paths, paths.toReversed()]) {
      const engine = plainEngine({ limit: '9/1m', paths: order });
      const routes = ['/x', '/users/1/2', '/users/1', '/users/me'].map((path) => engine.check({ path }).rules[0].route);
      expect(routes).toEqual(paths);
    }
  });

  test('any text is a path that can be matched, and its route is always a pattern', () => {
    const paths = ['/*', '/a/:b', '/a/:b/:c/a', '/a'];
    const engine = plainEngine({ limit: '1000000/1m', paths, except: ['/never/*'] });
    const piece = fc.oneof(
      pick(...'/a.%\\;?#', '..', '%2e', '%2F', '%c3', '\ud800', '://'),
      fc.string({ unit: 'binary' }),
    );
    const property = fc.property(fc.array(piece, { maxLength: 20 }), (pieces) => {
      expect(paths).toContain(engine.check({ path: `/${pieces.join('')}` }).rules[0].route);
    });
    fc.assert(property, { numRuns: 3000 });
  });

  test('a path as long as a server takes is still matched', () => {
    for (const filler of ['/', '/.', '/a/..', '\\', '/%2e']) {
      expect(covers({ paths: ['/:a/:b/:c', '/login'] }, `/.${filler.repeat(3000)}/login`)).toBe(true);
    }
  });
});
