import type { RequestDecision } from '../../http/request-decision.js';

// A request's `rateLimit` cannot be relied on to hold its last decision, because other rate limiters write there too.
// The symbol is global, so that the CommonJS and ES module builds see each other's decisions.
const LAST_DECISION = Symbol.for('headgate.lastDecision');

type Remembering<Req, Res> = { [LAST_DECISION]?: RequestDecision<Req, Res> };

/** The decision of the last middleware that decided the request, if any has. */
export function earlierDecision<Req, Res>(request: Req): RequestDecision<Req, Res> | undefined {
  return (request as Remembering<Req, Res>)[LAST_DECISION];
}

/** Keeps a decision on its request, for the next middleware. */
export function rememberDecision<Req, Res>(request: Req, decision: RequestDecision<Req, Res>): void {
  (request as Remembering<Req, Res>)[LAST_DECISION] = decision;
}
