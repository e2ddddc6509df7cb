import type { IncomingMessage, ServerResponse } from 'node:http';
import { andThen, type MaybePromise } from '../../common/maybe-promise.js';
import type { Engine } from '../../http/engine.js';
import { type Reader, readHeader } from '../../http/reader.js';
import type { RequestDecision } from '../../http/request-decision.js';
import { HEADER_NAMES, type HeaderSink } from '../../http/response/headers.js';
import type { Refusal } from '../../http/response/refusal.js';
import type { HttpDecision } from '../../http/types.js';
import { hasHungUp, whyNoPeer } from './connection.js';
import { earlierDecision, rememberDecision } from './earlier-decision.js';
import { watchNodeResponse } from './watch-node.js';

// What the adapters that are built on node:http share.

/** A request, with the place for its decision. */
export interface Decidable {
  /** Headgate's decision, if a rule applied. */
  rateLimit?: HttpDecision;
}

/** Reads Node's own request. */
export const nodeReader = {
  method: (request) => request.method ?? '',
  target: (request) => request.url ?? '',
  header: (request, name) => readHeader(request.headers, name),
  peer: (request) => request.socket?.remoteAddress,
  whyNoPeer,
  hasHungUp,
} satisfies Reader<Pick<IncomingMessage, 'method' | 'url' | 'headers' | 'socket'>>;

/** Writes to Node's own response. */
export const nodeSink: HeaderSink<ServerResponse> = {
  names: HEADER_NAMES,
  set(response, name, value): void {
    response.setHeader(name, value);
  },
};

/** One framework's response, as far as the limiter touches it. */
export interface Responder<Res> extends HeaderSink<Res> {
  raw(response: Res): ServerResponse;
  /** Answers a refused request, whose headers are already set. */
  send(response: Res, refusal: Refusal): void;
}

/** Answers on Node's own response. */
export const nodeResponder: Responder<ServerResponse> = {
  ...nodeSink,
  raw: (response) => response,
  send(response, { status, body }): void {
    response.statusCode = status;
    response.end(body);
  },
};

/** Decides a request, whose decision goes on `holder`, and answers it if it is refused. True if the handler should run. */
export function decide<Req, Res>(
  engine: Engine<Req, Res>,
  responder: Responder<NoInfer<Res>>,
  request: Req,
  response: Res,
  holder: Decidable,
): MaybePromise<boolean> {
  const decision = engine.check(request, earlierDecision(request));
  if (decision instanceof Promise) return decision.then((made) => apply(made, responder, request, response, holder));
  return apply(decision, responder, request, response, holder);
}

/** `decide` for frameworks with a callback: it calls `next` if the handler should run, or with an error. */
export function admit<Req extends Decidable, Res>(
  engine: Engine<Req, Res>,
  responder: Responder<NoInfer<Res>>,
  request: Req,
  response: Res,
  next: (error?: Error) => void,
): void {
  let admitted: MaybePromise<boolean>;
  try {
    admitted = decide(engine, responder, request, response, request);
  } catch (error) {
    next(toError(error));
    return;
  }
  if (admitted === true) next();
  else if (admitted !== false) {
    admitted.then(
      (passed) => passed && next(),
      (error) => next(toError(error)),
    );
  }
}

/** What a callback threw, as an error. Frameworks would treat `next(undefined)` or `next('route')` as success. */
export function toError(thrown: unknown): Error {
  if (typeof thrown === 'object' && thrown !== null) return thrown as Error;
  return new Error(`A rate limit callback threw ${String(thrown)}.`, { cause: thrown });
}

function apply<Req, Res>(
  decision: RequestDecision<Req, Res> | undefined,
  responder: Responder<Res>,
  request: Req,
  response: Res,
  holder: Decidable,
): MaybePromise<boolean> {
  if (decision === undefined || decision.isOnlyWatched) {
    if (decision?.lifecycle !== undefined) watchNodeResponse(decision.lifecycle, responder.raw(response), response);
    // Another rate limiter may have replaced `rateLimit` since the first time that this middleware ran.
    const earlier = earlierDecision(request);
    if (earlier !== undefined) holder.rateLimit = earlier.binding;
    return true;
  }
  rememberDecision(request, decision);
  const raw = responder.raw(response);
  holder.rateLimit = decision.binding;
  if (!raw.headersSent) decision.writeHeaders(responder, response);
  if (!decision.allowed) return andThen(decision.refusal(), (refusal) => refuse(responder, response, refusal));
  if (decision.lifecycle !== undefined) watchNodeResponse(decision.lifecycle, raw, response);
  return true;
}

function refuse<Res>(responder: Responder<Res>, response: Res, refusal: Refusal): false {
  const raw = responder.raw(response);
  // Something else, such as a timeout, has answered or begun to.
  if (raw.headersSent) raw.end();
  else {
    for (const name in refusal.headers) responder.set(response, name, refusal.headers[name]);
    responder.send(response, refusal);
  }
  return false;
}
