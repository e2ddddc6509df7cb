import type { Request } from 'express';
import { show } from '../common/errors.js';
import type { ClientRateLimitInfo, Options, Store } from './types.js';

/** Each check that `validate` can turn off, with express-rate-limit's code for what it finds. */
const CODES = {
  knownOptions: 'ERR_ERL_UNKNOWN_OPTION',
  validationsConfig: 'ERR_ERL_UNKNOWN_VALIDATION',
  onLimitReached: 'WRN_ERL_DEPRECATED_ON_LIMIT_REACHED',
  draftPolliHeaders: 'WRN_ERL_DEPRECATED_DRAFT_POLLI_HEADERS',
  limit: 'WRN_ERL_MAX_ZERO',
  headersDraftVersion: 'ERR_ERL_HEADERS_UNSUPPORTED_DRAFT_VERSION',
  ipv6Subnet: 'ERR_ERL_IPV6_SUBNET',
  ipv6SubnetOrKeyGenerator: 'ERR_ERL_IPV6SUBNET_OR_KEYGENERATOR',
  keyGeneratorIpFallback: 'ERR_ERL_KEY_GEN_IPV6',
  unsharedStore: 'ERR_ERL_STORE_REUSE',
  creationStack: 'ERR_ERL_CREATED_IN_REQUEST_HANDLER',
  ip: 'ERR_ERL_UNDEFINED_IP_ADDRESS',
  trustProxy: 'ERR_ERL_PERMISSIVE_TRUST_PROXY',
  xForwardedForHeader: 'ERR_ERL_UNEXPECTED_X_FORWARDED_FOR',
  forwardedHeader: 'ERR_ERL_FORWARDED_HEADER',
  positiveHits: 'ERR_ERL_INVALID_HITS',
  singleCount: 'ERR_ERL_DOUBLE_COUNT',
  headersResetTime: 'ERR_ERL_HEADERS_NO_RESET',
};

/** A name that `validate` takes. `windowMs` turns nothing off: a wrong window throws. */
export type CheckName = keyof typeof CODES | 'windowMs';

/** Logs a mistake, unless its check is off. It does not throw, since a program that ran with it must still run. */
function report({ validate, logger }: Options, check: keyof typeof CODES, message: string): void {
  const enabled = typeof validate === 'object' ? (validate[check] ?? validate.default ?? true) : validate;
  const code = CODES[check];
  if (enabled) logger[code.startsWith('WRN') ? 'warn' : 'error'](Object.assign(new Error(message), { code }));
}

/** Logs the mistakes that show in the options. `known` names those that there are. */
export function checkSetUp(given: Partial<Options>, options: Options, known: readonly string[]): void {
  checkNames(given, options, known);
  const { limit, standardHeaders } = options;
  if (limit === 0) report(options, 'limit', 'A limit of 0 refuses every request. Use skip to admit them all.');
  if (standardHeaders && !/^draft-[678]$/.test(String(standardHeaders))) {
    report(options, 'headersDraftVersion', "standardHeaders takes 'draft-6', 'draft-7' or 'draft-8'.");
  }
  checkKeying(given, options);
  checkStore(options);
}

function checkNames(given: Partial<Options>, options: Options, known: readonly string[]): void {
  for (const name of Object.keys(given)) {
    const message = `rateLimit has no option ${show(name)}.`;
    if (name === 'onLimitReached') report(options, name, `${message} Use handler.`);
    else if (name === 'draft_polli_ratelimit_headers')
      report(options, 'draftPolliHeaders', `${message} Use standardHeaders.`);
    else if (!known.includes(name)) report(options, 'knownOptions', message);
  }
  for (const name of Object.keys(options.validate)) {
    if (name in CODES || name === 'windowMs' || name === 'default') continue;
    report(options, 'validationsConfig', `validate has no check ${show(name)}.`);
  }
}

function checkKeying({ ipv6Subnet, keyGenerator }: Partial<Options>, options: Options): void {
  if (typeof ipv6Subnet === 'number' && !(ipv6Subnet >= 32 && ipv6Subnet <= 64)) {
    report(options, 'ipv6Subnet', 'An ipv6Subnet below 32 joins strangers, and one above 64 splits a client.');
  }
  const source = String(keyGenerator);
  if (/\breq(uest)?\.ip\b/.test(source) && !source.includes('ipKeyGenerator')) {
    report(options, 'keyGeneratorIpFallback', 'An IPv6 client has many addresses. Use ipKeyGenerator(req.ip).');
  }
  if (keyGenerator !== undefined && ipv6Subnet !== undefined) {
    report(
      options,
      'ipv6SubnetOrKeyGenerator',
      'ipv6Subnet does nothing beside keyGenerator. Pass it to ipKeyGenerator.',
    );
  }
}

const storesInUse = new WeakSet<object>();

function checkStore(options: Options): void {
  const store = options.store as Store;
  if (storesInUse.has(store)) report(options, 'unsharedStore', 'Give each limiter a store of its own.');
  storesInUse.add(store);
  // Express calls every handler from this frame.
  if (store.localKeys && /Layer\.handle/.test(String(new Error().stack))) {
    report(options, 'creationStack', 'A limiter that is made for each request limits nothing. Make it at start-up.');
  }
}

/** Logs the mistakes that show in a request which is counted by its address. */
export function checkAddress({ ip, app, headers, socket }: Request, options: Options): void {
  const trust: unknown = app?.get('trust proxy');
  const remedy = "Set Express's 'trust proxy' to the number of proxies in front of it.";
  if (ip === undefined) report(options, 'ip', 'req.ip is undefined. All such requests share one count.');
  if (trust === true) report(options, 'trustProxy', `Clients can choose their own address. ${remedy}`);
  if (trust === false && headers['x-forwarded-for'] !== undefined) {
    report(options, 'xForwardedForHeader', `All the clients of a proxy share one count. ${remedy}`);
  }
  if (headers?.forwarded !== undefined && ip === socket?.remoteAddress) {
    report(options, 'forwardedHeader', 'Express ignores the Forwarded header. Read it in keyGenerator.');
  }
}

const counted = new WeakMap<Request, Set<string>>();

/** Logs the mistakes that show in a store's answer. */
export function checkCount(request: Request, key: string, count: ClientRateLimitInfo, options: Options): void {
  const { totalHits, resetTime } = count;
  if (!(Number.isInteger(totalHits) && totalHits > 0)) {
    report(options, 'positiveHits', `The store gave ${show(totalHits)} as totalHits.`);
  }
  if (resetTime === undefined && /^draft-[78]$/.test(String(options.standardHeaders))) {
    report(options, 'headersResetTime', 'The store gave no resetTime, so the headers give the whole window.');
  }
  const store = options.store as Store;
  if (store.localKeys) return;
  const counters = counted.get(request) ?? new Set();
  const counter = `${store.constructor?.name} ${store.prefix} ${key}`;
  if (counters.has(counter))
    report(options, 'singleCount', 'A request was counted twice. Give each store its own prefix.');
  counted.set(request, counters.add(counter));
}
