import { readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { PassThrough } from 'node:stream';
import { gzipSync } from 'node:zlib';
import { expect, onTestFinished, test, vi } from 'vitest';
import { withProgress } from '../../src/command/progress.js';
import { save } from '../policy/files.js';
import { line, lines } from '../replay/logs.js';
import { headgate } from './command.js';

const POLICY = save('policy.yaml', 'rules: [{ name: api, limit: 2/1m }]');
const TEXT = `${lines(3, line)}nonsense\n${line(4, { address: '192.0.2.1', request: 'POST /login?pw=x HTTP/1.1' })}`;
const LOG = save('access.log', TEXT);

const replay = (args, options) => headgate(['replay', '--policy', POLICY, ...args], options);

test('prints who would have been refused', async () => {
  const stdout = `Requests  4, from 2025-01-29 00:00:00 to 2025-01-29 00:00:04 UTC
Allowed   3 (75.0%)
Refused   1 (25.0%)
Skipped   1

Rules. A request that several rules refuse counts for each.
  Rule  Requests  Refused  Share
  api          4        1  25.0%

Peak usage. How large each limit must be to admit half, 90%, 99% and all of its requests.
  Rule  Limit            50%  90%  99%  Peak  Peak by      Peak at (UTC)
  api   2 in any minute    1    3    3     3  203.0.113.7  2025-01-29 00:00:02

Endpoints. The most refused, then the busiest.
  Endpoint     Requests  Refused  Share
  GET /               3        1  33.3%
  POST /login         1        0     0%

Clients. The most refused, then the busiest.
  Client       Requests  Refused  Share
  203.0.113.7         3        1  33.3%
  192.0.2.1           1        0     0%

Note: Unreadable lines in ${LOG}: 1. The first is line 4.
`;
  expect(await replay([LOG])).toEqual({ code: 0, stdout, stderr: '' });
});

test.each([
  ['standard input', [], TEXT],
  ['gzip on standard input', ['-'], gzipSync(TEXT)],
  ['a file named twice', [LOG, `${dirname(LOG)}/./access.log`], ''],
  ['a file and standard input', [save('0.log.gz', gzipSync(line(0))), '-'], TEXT.replace(line(0), '')],
])('--json counts %s', async (_, logs, input) => {
  const { stdout } = await replay(['--json', '--top', '1', ...logs], { input });
  const counts = { requests: 4, allowed: 3, refused: 1, skipped: 1 };
  expect(JSON.parse(stdout)).toMatchObject({ ...counts, clients: [{ name: '203.0.113.7' }] });
});

test("a log's control characters never reach the terminal", async () => {
  const path = '/\u001b[2J\u009b\u202e\n';
  const input = JSON.stringify({ time: 1.7e9, ip: '\u001b]0;x\u0007', method: 'GET', path });
  const [text, json] = await Promise.all([replay([], { input }), replay(['--json'], { input })]);
  expect(text.stdout + json.stdout).toMatch(/^[ -~\n]*$/);
  expect(text.stdout).toContain('GET /\\u001b[2J\\u009b\\u202e\\u000a');
  expect(JSON.parse(json.stdout).endpoints[0].name).toBe(`GET ${path}`);
});

test.each([
  [[LOG, save('notes.txt', 'a\nb\n')], /notes\.txt has no readable line/],
  [[], /standard input has no readable line/],
  [['no-such.log'], /Cannot read no-such\.log: ENOENT/],
  [[dirname(LOG)], /Cannot read .*EISDIR/],
  [['--html', join(dirname(LOG), 'no-such', 'report.html'), LOG], /Cannot write .*report\.html: ENOENT/],
])('fails with 1 and one line (%#)', async (args, message) => {
  const { code, stdout, stderr } = await replay(args);
  expect([code, stdout, ...stderr.split('\n')]).toEqual([1, '', expect.stringMatching(message), '']);
});

test('--html never writes over a log', async () => {
  expect(await replay(['--html', LOG, LOG])).toMatchObject({ code: 1, stderr: expect.stringContaining('of its own') });
  expect(readFileSync(LOG, 'utf8')).toBe(TEXT);
});

test.each([
  [4e6, /█+░+ 50%/],
  [undefined, /2 MB read/],
])('a terminal shows the progress through a log of %s bytes', async (sizeBytes, expected) => {
  const terminal = Object.assign(new PassThrough(), { isTTY: true, columns: 80 });
  const stderr = vi.spyOn(process, 'stderr', 'get').mockReturnValue(terminal);
  onTestFinished(() => stderr.mockRestore());
  let shown = '';
  terminal.on('data', (chunk) => (shown += chunk));
  await withProgress([{ sizeBytes, readBytes: 2e6 }], () =>
    expect.poll(() => shown, { timeout: 20_000 }).toMatch(expected),
  );
});
