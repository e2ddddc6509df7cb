import type { Engine } from '../../http/engine.js';
import type { RequestDecision } from '../../http/request-decision.js';
import { type HeaderSink, LOWER_CASE_NAMES } from '../../http/response/headers.js';
import type { Refusal } from '../../http/response/refusal.js';
import type { HttpDecision } from '../../http/types.js';
import { earlierDecision, rememberDecision } from './earlier-decision.js';
import { watchWebResponse } from './watch-web.js';

// What the adapters that are built on Request and Response share.

const webSink: HeaderSink<Headers> = {
  names: LOWER_CASE_NAMES,
  set(headers, name, value): void {
    headers.set(name, value);
  },
};

/** How one framework that answers with a `Response` is connected to the limiter. */
export interface WebPlatform<Req> {
  raw(request: Req): Request;
  /** Puts the decision where handlers read it. */
  expose(request: Req, decision: HttpDecision): void;
  /** Makes the response to a refused request. */
  refuse(request: Req, refusal: Refusal): Response;
  /** Where a handler can write to the connection itself, this says what it sent. */
  sentInstead?(request: Req, response: Response): Promise<Response> | undefined;
}

/** A handler's result. Bun's handlers give nothing once they have upgraded a connection. */
export type HandlerResult = Response | undefined | PromiseLike<Response | undefined>;

/** Decides a request, calls `handle` unless it is refused, and gives the response with the limit headers. */
export async function limitRequest<Req extends object>(
  engine: Engine<Req, Response>,
  platform: WebPlatform<Req>,
  request: Req,
  handle: () => HandlerResult,
): Promise<Response | undefined> {
  const deciding = engine.check(request, earlierDecision(request));
  const decision = deciding instanceof Promise ? await deciding : deciding;
  if (decision === undefined) return handle();
  if (!decision.isOnlyWatched) {
    rememberDecision(request, decision);
    platform.expose(request, decision.binding);
  }
  if (!decision.allowed) return withHeaders(decision, platform.refuse(request, await decision.refusal()));

  const { lifecycle } = decision;
  // The headers are written afterwards, since a handler's own Response has none of those set before.
  const addHeaders = (response: Response | undefined): Response | undefined =>
    response && withHeaders(decision, response);
  if (lifecycle === undefined) return addHeaders(await handle());
  return watchWebResponse(
    lifecycle,
    platform.raw(request),
    async () => addHeaders(await handle()),
    (response) => platform.sentInstead?.(request, response),
  );
}

/** `response` with the limit headers: itself, or a copy if it came from `fetch` or `Response.redirect`. */
function withHeaders<Req, Res>(decision: RequestDecision<Req, Res>, response: Response): Response {
  try {
    decision.writeHeaders(webSink, response.headers);
    return response;
  } catch {
    // Only a failed write shows that headers are immutable. An upgrade or a network error cannot be copied.
    if (response.status < 200 || response.bodyUsed) return response;
    const copy = new Response(response.body, response);
    decision.writeHeaders(webSink, copy.headers);
    return copy;
  }
}
