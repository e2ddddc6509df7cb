import type { IncomingMessage, ServerResponse } from 'node:http';
import { invalid, show } from '../../common/errors.js';
import { checkOptions } from '../../common/options.js';
import type { Engine } from '../../http/engine.js';
import { parseAddress } from '../../http/identity/address.js';
import type { PlainRequest } from '../../http/plain-request.js';
import type { RequestDecision } from '../../http/request-decision.js';
import type { LimitStatus } from '../../limiter/decision.js';
import { toCost, toText } from '../../limiter/input.js';
import { expectSameOrigin } from '../../server/access.js';
import { expectMethod, HttpError, isObject, readJson, sendJson, toField } from '../../server/exchange.js';

const FIELDS = ['method', 'path', 'address', 'headers', 'id', 'tier', 'cost'];

/** The answer where no rule applies. */
const UNLIMITED = {
  allowed: true,
  status: 200,
  name: null,
  tier: null,
  limit: null,
  remaining: null,
  used: 0,
  retryAfterMs: 0,
  resetAfterMs: 0,
  reason: null,
  degraded: false,
  limits: [],
  headers: {},
  body: null,
};

/** `POST /v1/check`: decides a request that an application describes. The status is 200 even for a refusal. */
export async function answerCheck(
  engine: Engine<PlainRequest>,
  request: IncomingMessage,
  response: ServerResponse,
): Promise<void> {
  expectMethod(request, ['POST']);
  expectSameOrigin(request);
  const check = await engine.check(toRequest(await readJson(request)));
  sendJson(response, 200, check === undefined ? UNLIMITED : await toAnswer(check));
}

/** The answer always has every field. One without a value is null, and JSON writes Infinity as null too. */
async function toAnswer(check: RequestDecision<PlainRequest>): Promise<Record<keyof typeof UNLIMITED, unknown>> {
  const refusal = check.allowed ? undefined : await check.refusal();
  return {
    allowed: check.allowed,
    status: refusal?.status ?? 200,
    name: check.name,
    tier: check.tier ?? null,
    limit: check.limit,
    remaining: check.remaining,
    used: check.used,
    retryAfterMs: check.retryAfterMs,
    resetAfterMs: check.resetAfterMs,
    reason: check.reason ?? null,
    degraded: check.degraded,
    limits: check.limits.map(toLimitAnswer),
    headers: Object.assign(check.headers(), refusal?.headers),
    body: refusal?.body ?? null,
  };
}

function toLimitAnswer({ name, limit, remaining, used, resetAfterMs, soft = false }: LimitStatus): object {
  return { name, limit, remaining, used, resetAfterMs, soft };
}

/** Other languages write null, or an empty string, for a field that they have no value for. */
function isAbsent(value: unknown): boolean {
  return value === undefined || value === null || value === '';
}

function toRequest(body: Record<string, unknown>): PlainRequest {
  checkOptions('The body', body, FIELDS);
  const { method, path, address, headers, id, tier, cost } = body;
  return {
    method: toMethod(method),
    path: toField('path', path, '/api/users?page=2'),
    address: toAddress(address),
    headers: isAbsent(headers) ? undefined : toHeaders(headers),
    id: isAbsent(id) ? undefined : toText('id', id),
    tier: isAbsent(tier) ? undefined : toText('tier', tier),
    cost: isAbsent(cost) ? undefined : toCost(cost),
  };
}

/** Anything but one IP address is refused, since all such clients would share one counter. */
function toAddress(value: unknown): string {
  if (typeof value === 'string' && parseAddress(value) !== undefined) return value;
  const remedy =
    'Pass one IP address, the client\'s, such as "203.0.113.7". Do not pass a whole X-Forwarded-For header.';
  throw invalid('INVALID_OPTION', 'address', value, remedy);
}

/** A malformed method is refused, since it would silently miss the rules that list methods. */
function toMethod(value: unknown): string {
  if (typeof value === 'string' && /^[\w!#$%&'*+.^`|~-]+$/.test(value)) return value;
  throw invalid('INVALID_OPTION', 'method', value, 'Pass an HTTP method such as "GET".');
}

/** The errors quote no value, as a header can hold a secret. */
function toHeaders(given: unknown): Record<string, string> | undefined {
  // PHP writes an empty map as a list.
  if (Array.isArray(given) && given.length === 0) return undefined;
  if (!isObject(given)) throw new HttpError(400, 'headers must be an object of values by name.');
  const headers: Record<string, string> = Object.create(null);
  for (const name in given) {
    const value = given[name];
    if (value === null) continue;
    const text = Array.isArray(value) && value.every((line) => typeof line === 'string') ? value.join(', ') : value;
    if (typeof text !== 'string') {
      throw new HttpError(400, `The header ${show(name)} must be a string, or a list of strings.`);
    }
    const lowerName = name.toLowerCase();
    headers[lowerName] = lowerName in headers ? `${headers[lowerName]}, ${text}` : text;
  }
  return headers;
}
