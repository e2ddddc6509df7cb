import { andThen, type MaybePromise } from '../../common/maybe-promise.js';
import { checkOptions, wholeNumber } from '../../common/options.js';
import type { LazyContext } from '../request-context.js';
import type { Priority } from '../shed/queue.js';
import type { Bottleneck } from '../shed/shedder.js';
import type { Body, HttpDecision, RefusalContext, Respond } from '../types.js';
import { adopt } from '../user-input.js';
import { toSeconds } from './headers.js';

/** The answer to a refused request. The limit's own headers are written separately, by `RequestDecision.writeHeaders`. */
export interface Refusal {
  readonly status: number;
  readonly headers: Readonly<Record<string, string>>;
  readonly body: string;
}

/** Why a request was shed. */
export interface Shed {
  readonly priority: Priority;
  readonly bottleneck: Bottleneck;
}

/** Why a request is turned away before any rule is asked. Its fields become those of the decision. */
export interface Rejection extends Omit<HttpDecision, 'limits' | 'tier' | 'settle'> {
  readonly status: number;
  readonly shed?: Shed;
}

/** The rejection of an address in `refuse`. */
export const FORBIDDEN: Rejection = {
  allowed: false,
  limit: 0,
  remaining: 0,
  used: 0,
  retryAfterMs: Infinity,
  resetAfterMs: 0,
  reason: 'blocked',
  degraded: false,
  name: 'refuse',
  status: 403,
};

/** The rejection of a request whose client hung up before its address was read. 499 is nginx's status for that. */
export const HUNG_UP: Rejection = { ...FORBIDDEN, name: 'hung-up', status: 499 };

/** Stands in for a rejection where a request that no rule covers is let through, but its end must be watched. */
export const NO_RULE: Rejection = { ...FORBIDDEN, allowed: true, retryAfterMs: 0, reason: undefined, status: 200 };

/** Options of {@link reply}. */
export interface ReplyOptions {
  /** Replaces the refusal's status. */
  status?: number;
  /** Added to the refusal's headers. */
  headers?: Readonly<Record<string, string>>;
}

// In the global registry, so that the CommonJS and ES module builds know each other's replies.
const REPLY: unique symbol = Symbol.for('headgate.reply');

/** What {@link reply} makes. */
export type Reply = ReplyOptions & { readonly body: Body; readonly [REPLY]: true } & Record<string, unknown>;

/**
 * A result for `respond` with a status or headers of its own.
 *
 * @example
 * respond: () => reply('<h1>Slow down</h1>', { headers: { 'Content-Type': 'text/html' } })
 */
export function reply(body: Body, options: ReplyOptions = {}): Reply {
  checkOptions('reply', options, ['status', 'headers']);
  if (options.status !== undefined) wholeNumber('INVALID_OPTION', 'status', options.status, 200, 599);
  return { ...options, body, [REPLY]: true };
}

const PROBLEM_TYPES = 'https://iana.org/assignments/http-problem-types';
const PROBLEMS: Readonly<Record<number, { type: string; title: string }>> = {
  429: { type: `${PROBLEM_TYPES}#quota-exceeded`, title: 'Quota Exceeded' },
  503: { type: `${PROBLEM_TYPES}#temporary-reduced-capacity`, title: 'Temporary Reduced Capacity' },
};

/** A `respond` that answers with RFC 9457 problem details: `respond: problemDetails`. */
export function problemDetails(_request: unknown, context: RefusalContext): Reply {
  const { decision, status, error, message, retryAfterSeconds } = context;
  const violated =
    status === 429 ? decision.limits.filter(({ allowed }) => !allowed).map(({ name }) => name) : undefined;
  const problem = {
    ...(PROBLEMS[status] ?? { type: 'about:blank', title: error }),
    status,
    detail: message,
    'violated-policies': violated,
    retry_after: retryAfterSeconds,
  };
  return reply(problem, { headers: { 'Content-Type': 'application/problem+json' } });
}

type Explanation = Pick<RefusalContext, 'status' | 'error' | 'message' | 'retryAfterSeconds'>;

function explain({ retryAfterMs }: HttpDecision, status: number): Explanation {
  if (status === 403) {
    return {
      status,
      error: 'Forbidden',
      message: 'Requests from this address are refused.',
      retryAfterSeconds: undefined,
    };
  }
  const error = status === 503 ? 'Service Unavailable' : 'Too Many Requests';
  if (retryAfterMs === Infinity) {
    return { status, error, message: 'This request costs more than the limit allows.', retryAfterSeconds: undefined };
  }
  const seconds = toSeconds(retryAfterMs);
  const cause = status === 503 ? 'The service cannot take this request now.' : 'Rate limit exceeded.';
  const message = `${cause} Try again in ${seconds} ${seconds === 1 ? 'second' : 'seconds'}.`;
  return { status, error, message, retryAfterSeconds: seconds };
}

/** Makes the answer to a refused request. */
export function toRefusal<Req>(
  context: LazyContext<Req>,
  decision: HttpDecision,
  status: number,
  respond: Respond<Req> | undefined,
): MaybePromise<Refusal> {
  // Nobody is there to read a body.
  if (status === HUNG_UP.status) return { status, headers: {}, body: '' };
  const explanation = explain(decision, status);
  if (respond === undefined) return assemble(explanation, undefined, {});
  return andThen(adopt(respond(context.request, context.with({ decision, ...explanation }))), (result) => {
    if (typeof result !== 'object' || result === null) return assemble(explanation, result, {});
    if (REPLY in result) return assemble(explanation, (result as Reply).body, result as Reply);
    return typeof (result as Response).arrayBuffer === 'function'
      ? fromResponse(explanation, result as Response)
      : assemble(explanation, result, {});
  });
}

async function fromResponse(explanation: Explanation, response: Response): Promise<Refusal> {
  const headers: Record<string, string> = {};
  response.headers.forEach((value, name) => {
    if (name !== 'content-length') headers[name] = value;
  });
  // 200 is what a Response has when it was given no status.
  return assemble(explanation, await response.text(), {
    status: response.status === 200 ? undefined : response.status,
    headers,
  });
}

function assemble(
  explanation: Explanation,
  given: Body,
  { status = explanation.status, headers: more }: ReplyOptions,
): Refusal {
  const { error, message, retryAfterSeconds } = explanation;
  const body = given ?? { error, message, retry_after: retryAfterSeconds };
  const headers: Record<string, string> = {
    'Content-Type': typeof body === 'string' ? 'text/plain; charset=utf-8' : 'application/json; charset=utf-8',
    'Cache-Control': 'no-store',
  };
  if (retryAfterSeconds !== undefined) headers['Retry-After'] = String(retryAfterSeconds);
  for (const name in more) {
    headers[Object.keys(headers).find((own) => own.toLowerCase() === name.toLowerCase()) ?? name] = more[name];
  }
  return { status, headers, body: typeof body === 'string' ? body : JSON.stringify(body) };
}
