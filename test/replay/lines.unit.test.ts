import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { MAX_LINE } from '../../src/command/replay/log/lines.js';
import { parseTime } from '../../src/command/replay/log/time.js';
import { commonTime, parseLine } from './logs.js';

const TIME = Date.UTC(2025, 0, 29, 10, 0, 13);
const STAMP = '[29/Jan/2025:10:00:13 +0000]';
const USUAL = { time: TIME, address: '203.0.113.7', method: 'GET', path: '/a', status: 200 };

describe('the common and combined formats', () => {
  test.each([
    ['common', `203.0.113.7 - - ${STAMP} "GET /a HTTP/1.1" 200 12`],
    ['combined', `203.0.113.7 - - ${STAMP} "GET /a HTTP/2.0" 200 - "https://x.example/" "curl/8"`],
    ['a query', `203.0.113.7 - - ${STAMP} "GET /a?token=secret HTTP/1.1" 200 12`],
    ['an absolute target', `203.0.113.7 - - ${STAMP} "GET http://ann:pw@x.example/a#b HTTP/1.1" 200 12`],
    ['no protocol', `203.0.113.7 - - ${STAMP} "GET /a" 200 12`],
    ['an ident and a user', `203.0.113.7 ident ann ${STAMP} "GET /a HTTP/1.1" 200 12`],
    ['a user who poses as a time', `203.0.113.7 - a - [01/Jan/2020:00:00:00 +0000] ${STAMP} "GET /a HTTP/1.1" 200 1`],
    ['a virtual host', `x.example:443 203.0.113.7 - - ${STAMP} "GET /a HTTP/1.1" 200 12 "-" "-"`],
    ["syslog's prefix", `Jan 29 10:00:13 web nginx[7]: 203.0.113.7 - - ${STAMP} "GET /a HTTP/1.1" 200 12`],
    ['a coloured prefix', `\u001b[36mweb-1  | \u001b[0m203.0.113.7 - - ${STAMP} "GET /a HTTP/1.1" 200 12`],
    ['another zone', '203.0.113.7 - - [29/Jan/2025:15:30:13 +0530] "GET /a HTTP/1.1" 200 12'],
    ['an ISO time', '203.0.113.7 - - [2025-01-29T05:00:13-05:00] "GET /a HTTP/1.1" 200 12'],
    ['a forged status in the query', `203.0.113.7 - - ${STAMP} "GET /a?\\"404 HTTP/1.1" 200 12`],
  ])('reads %s', (_, line) => {
    expect(parseLine(line)).toEqual(USUAL);
  });

  test.each(['-', '', '\\x16\\x03\\x01', '\\n', 't3 12.1.2\\n', 'GET /a\\" 200 b HTTP/1.1'])(
    'takes the request line "%s" for a request with no method or path',
    (request) => {
      const entry = parseLine(`203.0.113.7 - - ${STAMP} "${request}" 400 0 "-" "-"`);
      expect(entry).toEqual({ time: TIME, address: '203.0.113.7', status: 400 });
    },
  );

  test("undoes the server's escapes in a path", () => {
    const entry = parseLine(`203.0.113.7 - - ${STAMP} "GET /a\\x5Cb\\\\c\\"\\xC3\\xA9 HTTP/1.1" 200 1`);
    expect(entry.path).toBe('/a\\b\\c"%C3%A9');
  });

  test("reads X-Forwarded-For from nginx's main format, when it is wanted", () => {
    const line = `10.0.0.1 - - ${STAMP} "GET /a HTTP/1.1" 200 12 "-" "a \\" b" "192.0.2.1, 203.0.113.7"`;
    expect(parseLine(line, ['x-forwarded-for']).headers).toEqual({ 'x-forwarded-for': '192.0.2.1, 203.0.113.7' });
    expect(parseLine(line).headers).toBeUndefined();
  });
});

describe('JSON lines', () => {
  const address = '203.0.113.7';
  const iso = '2025-01-29T10:00:13Z';

  test.each([
    ['plain names', { time: iso, address, method: 'get', path: '/a', status: 200 }],
    ['nginx', { time_iso8601: iso, remote_addr: address, request_method: 'GET', request_uri: '/a?b', status: '200' }],
    [
      'a request line',
      { time_local: STAMP.slice(1, -1), remote_addr: address, request: 'GET /a HTTP/1.1', status: 200 },
    ],
    [
      'Caddy',
      { ts: TIME / 1000, request: { remote_ip: '::1', client_ip: address, method: 'GET', uri: '/a' }, status: 200 },
    ],
    ['Traefik', { StartUTC: iso, ClientHost: address, RequestMethod: 'GET', RequestPath: '/a', DownstreamStatus: 200 }],
    ['pino-http', { time: TIME, req: { method: 'GET', url: '/a', remoteAddress: address }, res: { statusCode: 200 } }],
    [
      'Google Cloud',
      {
        timestamp: iso,
        httpRequest: { requestMethod: 'GET', requestUrl: 'https://x/a', remoteIp: address, status: 200 },
      },
    ],
  ])('reads %s', (_, record) => {
    expect(parseLine(JSON.stringify(record))).toEqual(USUAL);
  });

  test.each([
    [{ headers: { 'x-api-key': 'k', cookie: 'c' } }],
    [{ request: { headers: { 'X-Api-Key': ['k'] } } }],
    [{ http_x_api_key: 'k' }],
    [{ 'request_X-Api-Key': 'k' }],
    [{ 'x-api-key': 'k' }],
    [{ x_api_key: 'k' }],
  ])('keeps only the wanted headers of %j', (more) => {
    const entry = parseLine(JSON.stringify({ time: iso, address, ...more }), ['x-api-key', 'constructor']);
    expect(entry.headers).toEqual({ 'x-api-key': 'k' });
  });

  test("takes an id for the caller's only beside a tier", () => {
    expect(parseLine(JSON.stringify({ time: iso, address, id: 7, tier: 'pro' })).caller).toEqual({
      id: '7',
      tier: 'pro',
    });
    expect(parseLine(JSON.stringify({ time: iso, address, id: 'request-1' })).caller).toBeUndefined();
  });
});

test.each([
  [TIME / 1000],
  [TIME],
  [TIME * 1e3],
  [TIME * 1e6],
  [`${TIME / 1000}.000`],
  ['2025-01-29 10:00:13'],
  ['2025-01-29T11:00:13.000000123+0100'],
  ['29/JAN/2025:10:00:13 +0000'],
])('reads the time %j', (value) => {
  expect(parseTime(value)).toBe(TIME);
});

test.each([
  'hello',
  `203.0.113.7 - - ${STAMP} "GET /a HTT`,
  `${STAMP} "GET /a HTTP/1.1" 200 1`,
  '203.0.113.7 - - [29/Foo/2025:10:00:13 +0000] "GET /a HTTP/1.1" 200 1',
  '{"time":"01/02/2025","ip":"203.0.113.7"}',
  '{"time":0,"ip":"203.0.113.7"}',
  '{"time":"2025-01-29T10:00:13Z","msg":"listening"}',
  '{"time":}',
])('cannot read %s', (line) => {
  expect(parseLine(line)).toBeUndefined();
});

test('reads a line up to the longest, whatever fills it, and no longer', () => {
  for (const filler of ['a', '\\"', ' - ', '[']) {
    const padded = (length) =>
      `203.0.113.7 - ${''.padEnd(length, filler)} ${STAMP} "GET /${''.padEnd(length, filler)} HTTP/1.1" 200 1`;
    expect(parseLine(padded(MAX_LINE / 2 - 100))).toMatchObject({ time: TIME, address: '203.0.113.7' });
    expect(parseLine(padded(MAX_LINE / 2))).toBeUndefined();
  }
});

describe('fuzzing', () => {
  const nasty = fc.string({ unit: fc.constantFrom(...'"\\[] -?#{}:,x/2\0é', '] "', '" 200 ', STAMP), maxLength: 20 });
  const request = fc.record({
    time: fc.integer({ min: 1e9, max: 4e9 }).map((seconds) => seconds * 1000),
    address: fc.oneof(fc.ipV4(), fc.ipV6()),
    method: fc.constantFrom('GET', 'POST', 'M-SEARCH'),
    path: fc.stringMatching(/^\/[!"$->@-~]{0,20}$/),
    status: fc.integer({ min: 100, max: 599 }),
  });
  const apache = (text) => text.replace(/["\\]/g, '\\$&');
  const nginx = (text) => text.replaceAll('\\', '\\x5C').replaceAll('"', '\\x22');
  const combined = ({ time, address, method, path, status }, quote, extra) => {
    const line = `${method} ${path}?${extra.replaceAll(' ', '+')} HTTP/1.1`;
    return `${address} - ${quote(extra) || '-'} [${commonTime(time)}] "${quote(line)}" ${status} 1 "${quote(extra)}" "${quote(extra)}"`;
  };

  function expectSound(entry) {
    if (entry === undefined) return;
    expect(Number.isSafeInteger(entry.time) && entry.time > 0).toBe(true);
    expect(entry.address).toBeTypeOf('string');
    expect(entry.path ?? '/').toMatch(/^[^?]+$/);
    expect(entry.status ?? 200).toBeGreaterThanOrEqual(100);
    for (const value of Object.values(entry.headers ?? {})) expect(value).toBeTypeOf('string');
  }

  test('nothing that a client puts in its user, query, referrer or agent changes what is read', () => {
    fc.assert(
      fc.property(request, fc.constantFrom(apache, nginx), nasty, (sent, quote, extra) => {
        expect(parseLine(combined(sent, quote, extra))).toEqual(sent);
        expect(parseLine(JSON.stringify({ ...sent, path: `${sent.path}?${extra}`, agent: extra }))).toEqual(sent);
      }),
      { numRuns: 1000 },
    );
  });

  test('a damaged line is skipped or read soundly', () => {
    fc.assert(
      fc.property(request, fc.boolean(), fc.nat(150), fc.nat(10), nasty, (sent, json, at, length, noise) => {
        const line = json ? JSON.stringify(sent) : combined(sent, apache, 'x');
        expectSound(parseLine(line.slice(0, at) + noise + line.slice(at + length), ['x-forwarded-for']));
      }),
      { numRuns: 3000 },
    );
  });

  test('a JSON field may hold any value', () => {
    const names = ['time', 'ip', 'method', 'url', 'status', 'request', 'req', 'res', 'headers', 'id', 'tier', 'http_k'];
    const fields = fc.dictionary(fc.constantFrom(...names), fc.jsonValue({ maxDepth: 2 }), { maxKeys: 3 });
    fc.assert(
      fc.property(request, fields, (sent, more) => {
        expectSound(parseLine(JSON.stringify({ ...sent, ...more }), ['k']));
      }),
      { numRuns: 1000 },
    );
  });
});
