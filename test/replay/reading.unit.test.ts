import { gzipSync } from 'node:zlib';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { inTimeOrder } from '../../src/command/replay/log/in-time-order.js';
import { linesOf, MAX_LINE } from '../../src/command/replay/log/lines.js';
import { Log } from '../../src/command/replay/log/log.js';
import { save } from '../policy/files.js';
import { line, lines, START } from './logs.js';

async function collect(batches) {
  const all = [];
  for await (const batch of batches) all.push(...batch);
  return all;
}

const open = (content) => Log.open(save('access.log', content));
const secondsOf = (entries) => entries.map(({ time }) => (time - START) / 1000);
const upTo = (count) => Array.from({ length: count }, (_, index) => index);

describe('a log', () => {
  const text = lines(3, line);

  test.each([
    ['a byte-order mark', `\uFEFF${text}`],
    ['CRLF', text.replaceAll('\n', '\r\n')],
    ['CR', text.replaceAll('\n', '\r')],
    ['blank lines and stray spaces', text.replaceAll('\n', ' \n \n')],
    ['no last line end', text.trimEnd()],
    ['Latin-1 in the agent', Buffer.from(text.replaceAll('curl', 'cürl'), 'latin1')],
    ['gzip', gzipSync(text)],
    ['gzip files joined end to end', Buffer.concat([gzipSync(line(0)), gzipSync(line(1) + line(2))])],
    ['two formats', `${line(0)}${JSON.stringify({ time: START + 1000, ip: '::1' })}\n${line(2)}`],
  ])('reads alike with %s', async (_, content) => {
    const log = await open(content);
    expect(secondsOf(await collect(log.read([])))).toEqual([0, 1, 2]);
    expect(log.skipped).toBe(0);
  });

  test('counts unreadable lines, an overlong one among them, and reads on', async () => {
    const log = await open(`${lines(2000, line)}\nnonsense\n${line(0).trim()}${'x'.repeat(9 * MAX_LINE)}\n${line(1)}`);
    expect(await collect(log.read([]))).toHaveLength(2001);
    expect(log).toMatchObject({ skipped: 2, firstSkippedLine: 2002 });
  });

  test.each([
    ['', /access\.log has no readable line: it is empty/],
    ['a\nb\n', /access\.log has no readable line.*common, combined and W3C/],
    [Buffer.from(`\uFEFF${text}`, 'utf16le'), /no readable line.*UTF-8/],
    [gzipSync(text).subarray(0, 40), /access\.log: its gzip data is damaged or cut short/],
  ])('says what is wrong with it (%#)', async (content, message) => {
    const failure = { code: 'INVALID_LOG', message: expect.stringMatching(message) };
    await expect(collect((await open(content)).read([]))).rejects.toMatchObject(failure);
  });
});

test('lines do not depend on where the chunks end', async () => {
  const texts = fc.array(fc.string({ unit: fc.constantFrom('a', 'é', '👍'), minLength: 1 }), { minLength: 1 });
  const ends = fc.constantFrom('\n', '\r\n', '\r');
  await fc.assert(
    fc.asyncProperty(texts, ends, fc.boolean(), fc.integer({ min: 1, max: 7 }), async (written, end, zip, size) => {
      const bytes = zip ? gzipSync(written.join(end)) : Buffer.from(written.join(end));
      async function* chunks() {
        for (let at = 0; at < bytes.length; at += size) yield bytes.subarray(at, at + size);
      }
      expect(await collect(linesOf(chunks()))).toEqual(written);
    }),
  );
});

describe('time order', () => {
  // Some 300 entries, so that these logs are far larger than what is held.
  const HELD_BYTES = 50_000;
  const merged = async (...texts) => collect(inTimeOrder(await Promise.all(texts.map(open)), [], HELD_BYTES));

  test('mends slight disorder', async () => {
    expect(secondsOf(await merged(lines(8192, (index) => line(index ^ 63))))).toEqual(upTo(8192));
  });

  test('keeps the order of lines with one time', async () => {
    const entries = await merged(lines(5000, (index) => line(0, { request: `GET /${index} HTTP/1.1` })));
    expect(entries.map(({ path }) => Number(path.slice(1)))).toEqual(upTo(5000));
  });

  test('merges the logs of several servers, and rotated logs in any order', async () => {
    const servers = upTo(3).map((server) => lines(3000, (index) => line(3000 + index * 3 + server)));
    expect(secondsOf(await merged(...servers, gzipSync(lines(3000, line))))).toEqual(upTo(12_000));
  });

  test('is not stalled by a line from the far future', async () => {
    const wild = line(1e8) + lines(4000, (index) => line(index * 2));
    const tame = lines(4000, (index) => line(index * 2 + 1));
    expect(secondsOf(await merged(wild, tame))).toEqual([...upTo(8000), 1e8]);
  });

  test('gives entries long before the log ends', async () => {
    const log = await open(lines(20_000, line));
    const batches = inTimeOrder([log], [], HELD_BYTES);
    await batches.next();
    expect(log.readBytes).toBeLessThan(log.sizeBytes / 2);
    await batches.return();
  });
});
