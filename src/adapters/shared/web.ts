import type { Check } from '../../http/request-decision.js';
import { type HeaderSink, LOWER_CASE_NAMES } from '../../http/response/headers.js';

// What the adapters that stand on Request and Response share.

const webSink: HeaderSink<Headers> = {
  names: LOWER_CASE_NAMES,
  set(headers, name, value): void {
    headers.set(name, value);
  },
};

/** `response` with the check's headers: itself, or a copy if it came from `fetch` or `Response.redirect`. */
export function withHeaders<Req, Res>(check: Check<Req, Res>, response: Response): Response {
  try {
    check.writeHeaders(webSink, response.headers);
    return response;
  } catch {
    // Nothing tells immutable headers from others but trying. An upgrade or a network error cannot be copied.
    if (response.status < 200 || response.bodyUsed) return response;
    const copy = new Response(response.body, response);
    check.writeHeaders(webSink, copy.headers);
    return copy;
  }
}

/** What the handler's response means to `count`: its status, or undefined if the client has gone. */
export function statusFor(request: Request, status: number): number | undefined {
  return request.signal.aborted ? undefined : status;
}
