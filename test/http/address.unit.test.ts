import { BlockList, isIP, SocketAddress } from 'node:net';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { addressKey, addressKeyer } from '../../src/http/identity/address.js';
import { toRanges } from '../../src/http/identity/ranges.js';
import { plainEngine } from '../../src/http/plain-request.js';

const keyer = addressKeyer();
const port = fc.integer({ min: 1, max: 65535 });
const groups = fc.array(fc.oneof(fc.constant(0), fc.nat(0xffff)), { minLength: 6, maxLength: 6 });
const ipv6 = groups.map((rest) => [0x2001, 0xdb8, ...rest]);
const written = (parts, width = 0) => parts.map((part) => part.toString(16).padStart(width, '0')).join(':');
const shortest = (text) => new SocketAddress({ address: text, family: 'ipv6' }).address;

describe('an address key', () => {
  test('is the same for every spelling of an IPv4 address', () => {
    fc.assert(
      fc.property(fc.ipV4(), port, (dotted, port) => {
        const [a, b, c, d] = dotted.split('.').map(Number);
        const hex = written([a * 256 + b, c * 256 + d]);
        const plain = [dotted, ` ${dotted} `, `${dotted}:${port}`, `[${dotted}]`];
        const mapped = [`::ffff:${dotted}`, `::FFFF:${hex}`, `[::ffff:${dotted}]:${port}`, `::ffff:${dotted}:${port}`];
        const carried = [`0:0:0:0:0:ffff:${hex}`, `64:ff9b::${dotted}`, `::ffff:0:${hex}`, `2002:${hex}:7::1`];
        for (const text of [...plain, ...mapped, ...carried])
          expect([addressKey(text), keyer(text)]).toEqual([dotted, dotted]);
      }),
    );
  });

  test("is an IPv6 address's /56, as Node itself writes it", () => {
    fc.assert(
      fc.property(ipv6, port, (parts, port) => {
        const network = `${shortest(written([...parts.slice(0, 3), parts[3] & 0xff00, 0, 0, 0, 0]))}/56`;
        const short = shortest(written(parts));
        const zoned = [`${short}%eth0`, `[${short}%25en1]:${port}`, `${short}%vEthernet (a b)`];
        for (const text of [short, written(parts, 4).toUpperCase(), `[${short}]`, `[${short}]:${port}`, ...zoned]) {
          expect(keyer(text)).toBe(network);
        }
      }),
    );
  });

  test('follows ipv6Prefix', () => {
    expect([32, 64, 128].map((bits) => addressKey('2001:db8:1:2::3', bits))).toEqual([
      '2001:db8::/32',
      '2001:db8:1:2::/64',
      '2001:db8:1:2::3/128',
    ]);
  });

  test.each([
    undefined,
    '',
    'unknown',
    '_hidden',
    '1.2.3',
    '01.2.3.4',
    '1.2.3.256',
    '0x7f.0.0.1',
    '1',
    ':',
    '1'.repeat(9000),
  ])('is shared by all that is no address (%#)', (text) =>
    expect([addressKey(text), keyer(text)]).toEqual(['unknown', 'unknown']),
  );

  test('of any text is an address, a network or unknown, and knows every address that Node does', () => {
    const piece = fc.constantFrom(...'01f:.%[] ', '::', 'ffff', '255', '1.2.3.4', '::ffff:', '2001:db8', '0x');
    const text = fc.oneof(
      fc.array(piece, { maxLength: 12 }).map((pieces) => pieces.join('')),
      fc.ipV6(),
      fc.string(),
    );
    const property = fc.property(text, (text) => {
      const key = addressKey(text);
      expect(keyer(text)).toBe(key);
      if (isIP(text) !== 0) expect(key).not.toBe('unknown');
      if (key !== 'unknown') expect(isIP(key.replace('/56', ''))).toBe(key.endsWith('/56') ? 6 : 4);
    });
    fc.assert(property, { numRuns: 5000 });
  });
});

describe('ranges', () => {
  test("agree with Node's BlockList", () => {
    const octet = fc.constantFrom(0, 1, 127, 128, 255);
    const v4 = fc.tuple(octet, octet, octet, octet).map((octets) => octets.join('.'));
    const cases = fc.oneof(
      fc.tuple(fc.constant('ipv4'), v4, fc.nat(32), v4),
      fc.tuple(fc.constant('ipv6'), ipv6.map(written), fc.nat(128), ipv6.map(written)),
    );
    const property = fc.property(cases, ([family, network, bits, address]) => {
      const list = new BlockList();
      list.addSubnet(network, bits, family);
      expect(toRanges('ranges', [`${network}/${bits}`])(address)).toBe(list.check(address, family));
    });
    fc.assert(property, { numRuns: 1000 });
  });

  test('take a mapped address for its IPv4 address, and a tunnelled one for nobody', () => {
    const listed = toRanges('ranges', ['loopback', '::ffff:10.0.0.0/104']);
    expect(['::ffff:127.0.0.1', '10.9.9.9:80', '[::1]:80'].map(listed)).toEqual([true, true, true]);
    expect(['2002:7f00:1::', '64:ff9b::10.0.0.1', '11.0.0.1', 'junk'].filter(listed)).toEqual([]);
    expect(toRanges('ranges', ['::/0'])('1.2.3.4')).toBe(false);
  });

  test.each(['10.0.0.0/33', '10.0.0/8', '10.0.0.1:80', '::/129', 'localhost', '', 10, null])('refuse %j', (range) => {
    expect(() => toRanges('ranges', [range])).toThrow(/^ranges cannot be/);
  });
});

describe('trustProxy', () => {
  const clientOf = (options, peer, headers) =>
    plainEngine({ limit: '1/1m', ...options }).check({ peer, headers }).rules[0].client;

  test.each([
    [1, '1.1.1.1, 2.2.2.2, 10.0.0.2', '10.0.0.2'],
    [2, '1.1.1.1,2.2.2.2,10.0.0.2', '2.2.2.2'],
    [2, ['1.1.1.1', '2.2.2.2', '10.0.0.2'], '2.2.2.2'],
    [5, '2.2.2.2', '2.2.2.2'],
    [1, undefined, '10.0.0.1'],
    [1, '1.1.1.1,', 'unknown'],
    [false, '1.1.1.1', '10.0.0.1'],
    [['private'], '10.0.0.9, 2.2.2.2, 10.0.0.2:80', '2.2.2.2'],
    [['private'], '1.1.1.1, unknown, 10.0.0.2', 'unknown'],
    [['192.168.0.0/16'], '1.1.1.1', '10.0.0.1'],
  ])('%j reads %j as %s', (trustProxy, forwarded, client) => {
    expect(clientOf({ trustProxy }, '10.0.0.1', { 'x-forwarded-for': forwarded })).toBe(client);
  });

  test.each([
    ['Forwarded', 'for=1.1.1.1, proto=https;For="[2001:db8::17]:4711";by=9.9.9.9', '2001:db8::/56'],
    ['Forwarded', 'for="unclosed, for=2.2.2.2', '2.2.2.2'],
    ['Forwarded', 'for="2.2.2.2:_port"', '2.2.2.2'],
    ['Forwarded', 'for=2.2.2.2;host="a,b"', '2.2.2.2'],
    ['Forwarded', 'for=2.2.2.2;host="a,for=6.6.6.6"', '2.2.2.2'],
    ['Forwarded', 'host="a;for=6.6.6.6";for=2.2.2.2', '2.2.2.2'],
    ['Forwarded', 'for="unclosed\\, for="2.2.2.2";host="\\",for=6.6.6.6\\\\"', '2.2.2.2'],
    ['Forwarded', 'by=9.9.9.9', 'unknown'],
    ['CF-Connecting-IP', '2.2.2.2', '2.2.2.2'],
  ])('reads only %s: %s', (proxyHeader, value, client) => {
    const headers = { 'x-forwarded-for': '6.6.6.6', [proxyHeader.toLowerCase()]: value };
    expect(clientOf({ trustProxy: 1, proxyHeader }, '10.0.0.1', headers)).toBe(client);
  });

  test('is never moved by what the client writes', () => {
    const trust = fc.constantFrom(2, ['10.0.0.0/8']);
    fc.assert(
      fc.property(trust, fc.array(fc.oneof(fc.string(), fc.ipV4())), (trustProxy, chosen) => {
        const forwarded = [...chosen, '203.0.113.7', '10.0.0.2'].join(', ');
        expect(clientOf({ trustProxy }, '10.0.0.1', { 'x-forwarded-for': forwarded })).toBe('203.0.113.7');
      }),
    );
  });
});
