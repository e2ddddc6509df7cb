import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { linesOf, MAX_LINE } from '../../src/command/replay/log/lines.js';
import { Log } from '../../src/command/replay/log/log.js';
import { save } from '../policy/files.js';
import { parseLine } from './logs.js';

const ISO = '2025-01-29T10:00:13Z';
const TIME = Date.parse(ISO);
/** A wrapper's time differs from the line's, to show which is used. */
const LATER = '2025-01-29T10:00:14.123456789Z';
const address = '203.0.113.7';
const REQUEST = { time: TIME, address, method: 'GET', path: '/a', status: 200 };
const json = JSON.stringify;

async function read(lines, wanted = []) {
  const log = await Log.open(save('access.log', [lines].flat().join('\n')));
  const entries = [];
  for await (const batch of log.read(wanted)) entries.push(...batch);
  return { entries, skipped: log.skipped, firstSkippedLine: log.firstSkippedLine };
}

const COMMON = `${address} - - [29/Jan/2025:10:00:13 +0000] "GET /a HTTP/1.1" 200 12 "-" "curl/8"`;
const ENVOY = `[${ISO}] "GET /a?b HTTP/2" 200 - 0 12 4 3 "${address}" "curl/8" "id" "x.example" "10.0.0.2:80"`;
const ISTIO = `[${ISO}] "GET /a HTTP/1.1" 200 - via_upstream - "-" 0 12 4 3 "-" "a "b" c" "id" "x.example" "10.0.0.2:80" inbound|80|| 127.0.0.6:4100 10.0.0.2:80 ${address}:4652 - default`;
const ALB = `h2 ${ISO} app/web/0a1b ${address}:4000 10.0.0.2:80 0.001 0.020 0.000 200 201 40 12 "GET https://x.example:443/a?b HTTP/2.0" "curl/8" - - arn:aws:x "Root=1-2" "-" "-" 0 ${ISO} "forward" "-" "-"`;

const FORMATS = {
  combined: COMMON,
  'combined with a user': COMMON.replace('- -', '- ann'),
  'an Application Load Balancer': ALB,
  'a Classic Load Balancer': `${ISO} web ${address}:4000 - -1 -1 -1 200 - 0 12 "GET http://x.example:80/a HTTP/1.1" "curl/8" - -`,
  Envoy: ENVOY,
  Istio: ISTIO,
  HAProxy: `${address}:4000 [29/Jan/2025:10:00:13.000] in web/one 0/0/1/2/3 200 12 - - ---- 1/1/0/0/0 0/0 {x.example} "GET /a HTTP/1.1"`,
  "Flask's own server": `${address} - - [29/Jan/2025 10:00:13] "GET /a HTTP/1.1" 200 -`,
  'combined with an HTTP date': COMMON.replace(/\[.*\]/, '[Wed, 29 Jan 2025 10:00:13 GMT]'),
  Heroku: `${ISO} heroku[router]: at=info method=GET path="/a?b" host=x.example request_id=1 fwd="${address}" dyno=web.1 connect=1ms service=18ms status=200 bytes=13 protocol=https`,
  "CloudFront's JSON": json({
    date: '2025-01-29',
    time: '10:00:13',
    'c-ip': address,
    'cs-method': 'GET',
    'cs-uri-stem': '/a',
    'sc-status': '200',
  }),
  "JSON with Python's time": json({
    time: '2025-01-29 10:00:13,000',
    remoteAddr: address,
    method: 'GET',
    originalUrl: '/a',
    status: 200,
  }),
  JSON: json({ time: ISO, ip: address, method: 'GET', path: '/a', status: 200 }),
  "Istio's JSON": json({
    start_time: ISO,
    downstream_remote_address: `${address}:80`,
    method: 'GET',
    path: '/a',
    response_code: 200,
  }),
  "Envoy Gateway's JSON": json({
    start_time: ISO,
    'x-forwarded-for': address,
    method: 'GET',
    'x-envoy-origin-path': '/a',
    response_code: 200,
  }),
  Kong: json({
    started_at: TIME,
    client_ip: address,
    request: { method: 'GET', uri: '/a' },
    response: { status: 200 },
  }),
  Cloudflare: json({
    EdgeStartTimestamp: TIME * 1e6,
    ClientIP: address,
    ClientRequestMethod: 'GET',
    ClientRequestURI: '/a',
    EdgeResponseStatus: 200,
  }),
  'API Gateway': json({
    requestTime: '29/Jan/2025:10:00:13 +0000',
    ip: address,
    httpMethod: 'GET',
    resourcePath: '/a',
    status: '200',
  }),
};

const docker = (log, stream = 'stdout') => json({ log, stream, time: LATER });
const prefix = (text) => (line) => text + line;
const WRAPPERS = {
  nothing: prefix(''),
  "Docker's json-file": (line) => docker(`${line}\n`),
  'Fluent Bit': (line) => json({ log: line, stream: 'stdout', time: LATER, ip: '10.0.0.9' }),
  CRI: prefix(`${LATER} stdout F `),
  Compose: prefix('web-1  | '),
  'Compose with colours and times': prefix(`\u001b[36mweb-1  | \u001b[0m${LATER} `),
  Swarm: prefix('web.1.x7k2@node-1    | '),
  kubectl: prefix(`[pod/web-5d/nginx] ${LATER} `),
  'RFC 3164': prefix('<190>Jan  9 10:00:14 10.0.0.9 nginx: '),
  'RFC 5424': prefix(`<13>1 ${LATER} 10.0.0.9 - - - - \uFEFF`),
  'RFC 5424 with a length and data': prefix(`161 <13>1 ${LATER} vm nginx 7 - [a b="c\\] - d"][e f="1"] `),
  "rsyslog's file": prefix('2025-01-29T11:00:14.1+01:00 vm nginx[7]: '),
  journalctl: prefix('Jan 29 10:00:14 vm docker/web[7]: '),
  "journald's JSON": (line) => json({ __REALTIME_TIMESTAMP: `${TIME + 1000}000`, MESSAGE: line }),
  "journald's bytes": (line) => json({ MESSAGE: [...Buffer.from(`\u001b[0m${line}`)] }),
  'Google Cloud': (line) => json({ timestamp: LATER, textPayload: line }),
  'a logger': (line) => json({ level: 'info', message: line }),
  grep: prefix('logs/access.log.1:'),
  'Compose inside syslog inside Docker': (line) => docker(`Jan 29 10:00:14 vm compose[7]: web-1  | ${line}\n`),
};

describe.each(Object.entries(WRAPPERS))('inside %s', (_, wrap) => {
  test.each(Object.entries(FORMATS))('reads %s', (_, line) => {
    expect(parseLine(wrap(line))).toEqual(REQUEST);
  });
});

test.each(['web-5d nginx ', 'vm nginx - - - ', 'Wed 2025-01-29 10:00:14 UTC vm nginx[7]: '])(
  'an unknown prefix, "%s", is not taken for the client',
  (text) => {
    for (const line of [COMMON, ENVOY, FORMATS.JSON]) expect(parseLine(text + line)).toEqual(REQUEST);
    expect(parseLine(text + COMMON.replace(address, 'a.example')).address).toBe('a.example');
  },
);

test("a line with no time of its own has its wrapper's", () => {
  const request = { remote_ip: address, method: 'GET', uri: '/a' };
  expect(parseLine(json({ timestamp: ISO, jsonPayload: { request, status: 200 } }))).toEqual(REQUEST);
  const caddy = `2025/01/29 10:00:13.000\t\u001b[34mINFO\u001b[0m\thttp.log.access.log0\thandled request\t`;
  expect(parseLine(caddy + json({ request, status: 200 }))).toEqual(REQUEST);
});

test.each([
  ['a message with an address', json({ time: ISO, level: 'info', address: '0.0.0.0', msg: 'listening' })],
  [
    "Caddy's error line",
    json({ ts: ISO, logger: 'http.log.error', request: { remote_ip: address, uri: '/' }, status: 502 }),
  ],
  ["Istio's TCP connection", ISTIO.replace('"GET /a HTTP/1.1" 200', '"- - -" 0')],
  ["Envoy's TCP connection", json({ start_time: ISO, downstream_remote_address: '10.0.0.1:1', response_code: 0 })],
])('%s is no request', (_, line) => {
  expect(parseLine(line)).toBeUndefined();
});

test("a load balancer's IPv6 client loses its port", () => {
  expect(parseLine(ALB.replace(address, '2001:db8::1')).address).toBe('2001:db8::1');
});

test.each([COMMON, ENVOY, FORMATS.JSON])('a chain in place of the client becomes X-Forwarded-For: %s', (line) => {
  const chain = `192.0.2.1, 192.0.2.2, ${address}`;
  const entry = parseLine(`web-1 | ${line.replace(address, chain)}`, ['x-forwarded-for']);
  expect(entry).toEqual({ ...REQUEST, chained: true, headers: { 'x-forwarded-for': chain } });
});

test("rsyslog's repeated message counts each time", async () => {
  const { entries } = await read(`Jan 29 10:00:14 vm nginx: message repeated 3 times: [ ${COMMON}]`);
  expect(entries).toEqual([REQUEST, REQUEST, REQUEST]);
});

describe('a split line', () => {
  const SPLITTERS = {
    Docker: (piece, last, stream) => docker(last ? `${piece}\n` : piece, stream),
    CRI: (piece, last, stream) => `${LATER} ${stream} ${last ? 'F' : 'P'} ${piece}`,
    journald: (MESSAGE, last, CONTAINER_ID) =>
      json({ MESSAGE, CONTAINER_ID, CONTAINER_PARTIAL_MESSAGE: last ? undefined : 'true' }),
  };

  test.each(Object.entries(SPLITTERS))('of %s is joined, wherever it was cut', async (_, wrap) => {
    const other = wrap(COMMON, true, 'stderr');
    const cuts = Array.from(COMMON, (_, at) => [
      wrap(COMMON.slice(0, at), false, 'stdout'),
      other,
      wrap(COMMON.slice(at), true, 'stdout'),
    ]);
    expect(await read([other, ...cuts.flat()])).toMatchObject({
      entries: Array(2 * COMMON.length + 1).fill(REQUEST),
      skipped: 0,
    });
  });

  test.each(Object.entries(SPLITTERS))('of %s is skipped once if it is too long', async (_, wrap) => {
    const pieces = (length) =>
      FORMATS.JSON.replace('/a', `/a?${'b'.repeat(length)}`)
        .match(/.{1,16384}/g)
        .map((piece, at, all) => wrap(piece, at === all.length - 1, 'stdout'));
    expect(await read([...pieces(40_000), ...pieces(5 * MAX_LINE), ...pieces(1)])).toMatchObject({
      entries: [REQUEST, REQUEST],
      skipped: 1,
    });
  });
});

describe('a JSON document', () => {
  const record = {
    timestamp: ISO,
    httpRequest: { remoteIp: address, requestMethod: 'GET', requestUrl: '/a', status: 200 },
  };

  test.each([
    ['an indented array', (all) => json(all, undefined, 2)],
    ['one with a byte-order mark and CRLF', (all) => `\uFEFF${json(all, undefined, '\t').replaceAll('\n', '\r\n')}`],
    ['an array on one long line', json],
    ['an array with an object on each line', (all) => `[\n${all.map((each) => json(each)).join(',\n')}\n]`],
    ['indented objects', (all) => all.map((each) => json(each, undefined, 2))],
  ])('may be %s', async (_, write) => {
    expect(await read(write(Array(2000).fill(record)))).toEqual({ entries: Array(2000).fill(REQUEST), skipped: 0 });
  });

  test('may have other lines before and after it', async () => {
    const lines = ['WARNING: {old} version', json([record], undefined, 2), COMMON, `web-1 | ${FORMATS.JSON}`];
    expect(await read(lines)).toEqual({ entries: [REQUEST, REQUEST, REQUEST], skipped: 1, firstSkippedLine: 1 });
  });

  test('names the line where an unreadable object begins', async () => {
    const text = json([record, { other: 1 }, record], undefined, 2);
    expect(await read(text.slice(0, -20))).toEqual({ entries: [REQUEST], skipped: 2, firstSkippedLine: 11 });
  });

  test('gives the same objects whatever its strings hold and wherever its chunks end', async () => {
    const text = fc.string({ unit: fc.constantFrom(...'{}[],"\\\n é') });
    const objects = fc.array(fc.dictionary(text, fc.oneof(text, fc.array(fc.dictionary(text, text)))), {
      maxLength: 4,
    });
    await fc.assert(
      fc.asyncProperty(objects, fc.nat(2), fc.integer({ min: 1, max: 9 }), async (written, indent, size) => {
        const bytes = Buffer.from(json(written, undefined, indent));
        async function* chunks() {
          for (let at = 0; at < bytes.length; at += size) yield bytes.subarray(at, at + size);
        }
        const lines = [];
        for await (const batch of linesOf(chunks())) lines.push(...batch.filter((line) => line.trim() !== ''));
        expect(lines.map((line) => json(JSON.parse(line)))).toEqual(written.map((each) => json(each)));
      }),
      { numRuns: 50 },
    );
  });
});

describe("an application's log", () => {
  const req = { method: 'GET', url: '/a', remoteAddress: address };
  const pino = (more) => json({ level: 30, time: TIME, pid: 1, hostname: 'web', ...more });
  const start = (reqId, more) => pino({ reqId, req, msg: 'incoming request', ...more });
  const end = (reqId, statusCode, more) => pino({ reqId, res: { statusCode }, responseTime: 1, ...more });
  const statuses = async (lines) => (await read(lines)).entries.map(({ status }) => status);

  test("gives each of Fastify's requests its own status, across processes and restarts", async () => {
    const lines = [
      end('req-1', 500, { time: TIME - 1 }),
      start('req-1'),
      start('req-1', { pid: 2 }),
      `other-1 | ${start('req-1')}`,
      start('req-2'),
      end('req-1', 202, { pid: 2 }),
      end('req-1', 201),
      `other-1 | ${end('req-1', 203)}`,
      start('req-2', { time: TIME + 1 }),
      end('req-2', 204, { time: TIME + 1 }),
    ];
    expect(await statuses(lines)).toEqual([201, 202, 203, undefined, 204]);
    expect(await statuses(lines.toReversed())).toEqual([204, undefined, 203, 202, 201]);
  });

  test("counts pino-http's response lines alone, even with no ids", async () => {
    const lines = [pino({ req }), pino({ req, res: { statusCode: 401 }, responseTime: 1 }), pino({ req })];
    expect(await statuses(lines)).toEqual([401]);
  });

  test('counts each request once where no response is logged', async () => {
    const withIds = [1, 2, 1].map((id) => pino({ req: { ...req, id } }));
    expect(await statuses(withIds)).toHaveLength(2);
    expect(await statuses(Array(20_000).fill(pino({ req })))).toHaveLength(20_000);
  });
});

test('a long line of any one thing is read in about the time that its length needs', () => {
  const fillers = [
    'a',
    'log',
    '1',
    ' ',
    'a ',
    ', ',
    'a, ',
    '[',
    '" ',
    '] "',
    '1:1 ',
    '{"',
    'a: ',
    '\u001b[',
    '" a a a 1:1 ',
  ];
  const starts = ['', `<1>1 ${ISO} a b c d `, ENVOY, ALB.slice(0, ALB.indexOf('"') + 1), ENVOY.slice(0, 28), '[2025-'];
  for (const start of starts) {
    for (const filler of fillers) {
      const entry = parseLine(`${start.padEnd(MAX_LINE - 200, filler)} ${COMMON}`);
      expect(entry?.time ?? TIME).toBe(TIME);
    }
  }
});

describe('the W3C format', () => {
  const CLOUDFRONT = [
    '#Version: 1.0',
    '#Fields: date time x-edge-location c-ip cs-method cs(Host) cs-uri-stem sc-status x-forwarded-for',
    `2025-01-29\t10:00:13\tLAX1\t${address}\tGET\tx.example\t/a\t200\t-`,
  ];
  const IIS = [
    '#Software: Microsoft Internet Information Services 10.0',
    '#Fields: date time s-ip cs-method cs-uri-stem cs-uri-query c-ip sc-status X-Forwarded-For',
    `2025-01-29 10:00:13 10.0.0.4 GET /a b=1 ${address} 200 198.51.100.1,+198.51.100.2`,
  ];

  test('is read by the columns that were named last', async () => {
    const { entries, skipped } = await read([CLOUDFRONT, IIS].flat(), ['x-forwarded-for']);
    const forwarded = { 'x-forwarded-for': '198.51.100.1, 198.51.100.2' };
    expect(entries).toEqual([REQUEST, { ...REQUEST, headers: forwarded }]);
    expect(skipped).toBe(0);
  });

  test('has a line skipped if it is cut short', async () => {
    expect(await read([...IIS, IIS[2].slice(0, 50), COMMON])).toEqual({
      entries: [REQUEST, REQUEST],
      skipped: 1,
      firstSkippedLine: 4,
    });
  });
});
