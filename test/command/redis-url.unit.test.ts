import { expect, test } from 'vitest';
import { parseRedisUrl } from '../../src/command/redis-url.js';

test.each([
  ['redis://localhost', { topology: 'single', hosts: [{ host: 'localhost', port: 6379 }], tls: false, database: 0 }],
  [' REDISS://app:p%2F,w@[::1]:7000/3\r\n', { hosts: [{ host: '::1', port: 7000 }], tls: true, password: 'p/,w' }],
  ['redis://a?family=6&db=2', { query: { family: 6 }, database: 2, description: 'redis://a' }],
  [
    'rediss+cluster://:secret@a,b:7001',
    {
      topology: 'cluster',
      hosts: [
        { host: 'a', port: 6379 },
        { host: 'b', port: 7001 },
      ],
      description: 'rediss+cluster://a,b:7001',
    },
  ],
  [
    'redis+sentinel://:secret@a/main/2?sentinelPassword=other',
    {
      hosts: [{ host: 'a', port: 26379 }],
      primaryName: 'main',
      database: 2,
      query: { sentinelPassword: 'other' },
      description: 'redis+sentinel://a/main/2',
    },
  ],
])('reads %j', (url, target) => {
  expect(parseRedisUrl(url)).toMatchObject(target);
});

test.each([
  '',
  'redis://',
  'redis://:hunter2@a,b',
  'redis://:hunter2@a:port',
  'redis+cluster://:hunter2@a,',
  'redis+cluster://:hunter2@a/1',
  'redis+sentinel://:hunter2@a',
  'redis+sentinel://app:1/hunter2@a',
])('refuses %j without quoting it', (url) => {
  expect(() => parseRedisUrl(url)).toThrow(/^(?!.*hunter2)--redis is not a Redis URL/s);
});
