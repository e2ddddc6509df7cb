import { HeadgateError } from '../common/errors.js';

/** One host of a URL. */
export interface RedisHost {
  host: string;
  port: number;
}

/** What a `--redis` URL says. */
export interface RedisTarget {
  /** What the hosts are: one server, some nodes of a Cluster, or Sentinels. */
  topology: 'single' | 'cluster' | 'sentinel';
  hosts: RedisHost[];
  tls: boolean;
  username: string;
  password: string;
  database: number;
  /** The name under which the Sentinels know the primary. */
  primaryName?: string;
  /** The URL's query. These are options of ioredis, such as `family` and `sentinelPassword`. */
  query: Record<string, string | number>;
  /** The URL as it may be shown: without its credentials or query. */
  description: string;
}

/** The form of URL for each topology, for help and for errors. */
export const REDIS_URL_FORMS: Record<RedisTarget['topology'], string> = {
  single: 'redis://[user:password@]host[:port][/database]',
  cluster: 'redis+cluster://[user:password@]host[:port],host[:port]',
  sentinel: 'redis+sentinel://[user:password@]host[:port],host[:port]/primary-name[/database]',
};

const PATHS: Record<RedisTarget['topology'], RegExp> = {
  single: /^\/?(?<database>\d*)$/,
  // A Cluster has only database 0.
  cluster: /^\/?0?$/,
  sentinel: /^\/(?<primaryName>[^/@]+)\/?(?<database>\d*)$/,
};

/** `URL` takes one host only, so the list of hosts is cut out first. */
const PARTS = /^(rediss?)(?:\+(cluster|sentinel))?:\/\/([^/?#]*@)?([^/?#]+)(.*)$/i;

const REDIS_PORT = 6379;
const SENTINEL_PORT = 26379;

/** Reads a `--redis` URL. Its error does not quote the URL, which may hold a password. */
export function parseRedisUrl(text: string): RedisTarget {
  try {
    return toTarget(text.trim());
  } catch {
    const { single, cluster, sentinel } = REDIS_URL_FORMS;
    const message = `--redis is not a Redis URL. Pass one of these:\n  ${single}\n  ${cluster}\n  ${sentinel}\nWrite rediss for TLS. In a password, percent-encode any of / ? # @ % & +.`;
    throw new HeadgateError('INVALID_OPTION', message, { option: '--redis' });
  }
}

/** Throws for anything that is not a Redis URL. */
function toTarget(text: string): RedisTarget {
  const [, scheme, suffix = 'single', credentials = '', hostList = '', rest] = PARTS.exec(text) ?? [];
  const topology = suffix.toLowerCase() as RedisTarget['topology'];
  const urls = hostList.split(',').map((host) => new URL(`${scheme}://${credentials}${host}${rest}`));
  const { protocol, username, password, pathname, searchParams } = urls[0];
  const path = PATHS[topology].exec(pathname);
  // An unencoded / ? or # in a password leaves the @ in the rest of the URL, and turns the password's start into a host.
  const misread = rest.includes('@') || urls.some(({ hostname }) => hostname === '');
  if (path === null || misread || (topology === 'single' && urls.length > 1)) throw new SyntaxError('Not a Redis URL');

  const { database, primaryName } = path.groups ?? {};
  const query: RedisTarget['query'] = Object.fromEntries(searchParams);
  if (query.family !== undefined) query.family = Number(query.family);
  return {
    topology,
    hosts: urls.map(({ hostname, port }) => ({
      host: hostname.replace(/^\[|\]$/g, ''),
      port: Number(port) || (topology === 'sentinel' ? SENTINEL_PORT : REDIS_PORT),
    })),
    tls: protocol === 'rediss:',
    username: decodeURIComponent(username),
    password: decodeURIComponent(password),
    database: Number(database || query.db || 0),
    primaryName: primaryName && decodeURIComponent(primaryName),
    query,
    description: `${text.slice(0, text.indexOf('://'))}://${hostList}${pathname}`,
  };
}
