import type { RequestDecision } from '../../http/request-decision.js';

// A request's `rateLimit` cannot be relied on to hold its last decision, because other rate limiters write there too.
// The symbol is global, so that the CommonJS and ES module builds see each other's decisions.
const LAST_DECISION = Symbol.for('headgate.lastDecision');

/**
 * The object that carries the symbol. Express changes the prototype of each request, which makes every property that is
 * added to it slow. Its list of raw headers lives just as long, and is quick to add to.
 */
function holderOf<Req, Res>(request: Req): { [LAST_DECISION]?: RequestDecision<Req, Res> } {
  return (request as { rawHeaders?: object }).rawHeaders ?? (request as object);
}

/** The decision of the last middleware that decided the request, if any has. */
export function earlierDecision<Req, Res>(request: Req): RequestDecision<Req, Res> | undefined {
  const decision = holderOf<Req, Res>(request)[LAST_DECISION];
  // Requests that were copied from one template share their raw headers.
  return decision?.request === request ? decision : undefined;
}

/** Keeps a decision on its request, for the next middleware. */
export function rememberDecision<Req, Res>(request: Req, decision: RequestDecision<Req, Res>): void {
  holderOf<Req, Res>(request)[LAST_DECISION] = decision;
}
