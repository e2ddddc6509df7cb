import type { IncomingMessage, ServerResponse } from 'node:http';
import { andThen, type MaybePromise } from '../common/maybe-promise.js';
import type { Check } from '../http/check.js';
import type { Engine } from '../http/engine.js';
import { HEADER_NAMES, type HeaderSink } from '../http/headers.js';
import { type Reader, readHeader } from '../http/reader.js';
import type { Refusal } from '../http/refusal.js';
import type { HttpDecision } from '../http/types.js';

// What the adapters that stand on node:http share.

/** A request, with the place for its decision. */
export type Decidable = { rateLimit?: HttpDecision };

/** Reads Node's own request. */
export const nodeReader = {
  method: (request) => request.method ?? '',
  target: (request) => request.url ?? '',
  header: (request, name) => readHeader(request.headers, name),
  peer: (request) => request.socket?.remoteAddress,
} satisfies Reader<IncomingMessage>;

/** Writes to Node's own response. */
export const nodeSink: HeaderSink<ServerResponse> = {
  names: HEADER_NAMES,
  set(response, name, value): void {
    response.setHeader(name, value);
  },
};

/** Tells a check how its response ended, if a rule has `count`. `response` is what a `count` function gets. */
export function watchResponse<Req, Res>(check: Check<Req, Res>, raw: ServerResponse, response: Res): void {
  if (!check.awaitsResponse) return;
  if (raw.writableFinished || raw.destroyed) {
    check.finish(raw.writableFinished ? raw.statusCode : undefined, response);
    return;
  }
  raw.once('finish', () => check.finish(raw.statusCode, response));
  raw.once('close', () => check.finish(undefined, response));
}

/** Decides a request, and answers it if it is refused. True if the handler should run. */
export function admit<Req extends IncomingMessage & Decidable, Res extends ServerResponse>(
  engine: Engine<Req, Res>,
  request: Req,
  response: Res,
): MaybePromise<boolean> {
  const check = engine.check(request, request.rateLimit);
  return check instanceof Promise
    ? check.then((made) => apply(made, request, response))
    : apply(check, request, response);
}

function apply<Req extends Decidable, Res extends ServerResponse>(
  check: Check<Req, Res> | undefined,
  request: Req,
  response: Res,
): MaybePromise<boolean> {
  if (check === undefined) return true;
  request.rateLimit = check.binding;
  if (!response.headersSent) check.writeHeaders(nodeSink, response);
  if (!check.allowed) return andThen(check.refusal(), (refusal) => send(response, refusal));
  watchResponse(check, response, response);
  return true;
}

function send(response: ServerResponse, { status, headers, body }: Refusal): false {
  // Something else, such as a timeout, has answered or begun to.
  if (response.headersSent) {
    response.end();
    return false;
  }
  response.statusCode = status;
  for (const name in headers) response.setHeader(name, headers[name]);
  response.end(body);
  return false;
}

/** What a callback threw, as an error. Frameworks take `next(undefined)` or `next('route')` as leave to go on. */
export function toError(thrown: unknown): Error {
  if (typeof thrown === 'object' && thrown !== null) return thrown as Error;
  return new Error(`A rate limit callback threw ${String(thrown)}.`, { cause: thrown });
}
