import type { Redis, RedisOptions } from 'ioredis';
import { HeadgateError } from '../common/errors.js';

/** A client for the `--redis` URL. It connects by itself, and keeps trying unless `options` say otherwise. */
export async function redisClient(url: string, options: Omit<RedisOptions, 'replyMapping'> = {}): Promise<Redis> {
  const { href } = parseRedisUrl(url);
  const { Redis } = await import('ioredis');
  const client = new Redis(href, options);
  // Whoever uses the client reports its faults. With no listener, ioredis would also log each attempt to connect.
  client.on('error', () => {});
  return client;
}

/** The URL as it may be shown: without its credentials or query. */
export function describeRedis(url: string): string {
  const { protocol, host, pathname } = parseRedisUrl(url);
  return `${protocol}//${host}${pathname}`;
}

function parseRedisUrl(text: string): URL {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (url !== undefined && isSound(url)) return url;
  // The value is left out, since it may hold a password.
  const message =
    '--redis is not a Redis URL. Pass redis://[user:password@]host[:port][/database], or rediss:// for TLS, with any of / ? # @ % in the password percent-encoded.';
  throw new HeadgateError('INVALID_OPTION', message, { option: '--redis' });
}

function isSound({ protocol, username, password, host, pathname, search, hash }: URL): boolean {
  try {
    decodeURIComponent(`${username}:${password}`);
  } catch {
    return false;
  }
  // A bare / ? or # in a password makes the rest of it a path, a query or a fragment, and its start the host.
  return /^rediss?:$/.test(protocol) && host !== '' && /^\/?\d*$/.test(pathname) && !`${search}${hash}`.includes('@');
}
