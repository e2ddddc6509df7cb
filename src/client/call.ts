/** The signature of `fetch`. */
export type Fetch = (input: string | URL | Request, init?: RequestInit) => Promise<Response>;

/** A call to `fetch`, kept so that it can be sent later, and perhaps again. */
export interface FetchCall {
  readonly url: URL;
  /** In upper case. */
  readonly method: string;
  readonly headers: Headers;
  readonly signal: AbortSignal | undefined;
  /** False if its body is a stream, which can be read only once. */
  readonly replayable: boolean;
  send(fetch: Fetch): Promise<Response>;
}

const IDEMPOTENT_METHODS = ['GET', 'HEAD', 'OPTIONS', 'PUT', 'DELETE', 'QUERY'];

/** Copies `fetch`'s arguments, so that the caller may change them as soon as the call returns, as with `fetch`. */
export function toCall(input: string | URL | Request, given: RequestInit | undefined): FetchCall {
  const request = typeof input === 'object' && 'url' in input ? input : undefined;
  const url = new URL(request?.url ?? String(input), globalThis.document?.baseURI ?? globalThis.location?.href);
  const headers = new Headers(given?.headers ?? request?.headers);
  const signal = (given?.signal === undefined ? request?.signal : given.signal) ?? undefined;
  const init = { ...given };
  if (init.headers !== undefined) init.headers = [...headers];
  if (init.body) init.body = copyOf(init.body);

  const sendsOwnBody = request !== undefined && request.body !== null && (init.body ?? undefined) === undefined;
  const replayable = sendsOwnBody ? !isStreaming(request) : !isStream(init.body);
  const send = (fetch: Fetch): Promise<Response> => {
    if (!sendsOwnBody || !replayable) return fetch(request ?? url.href, init);
    // Node can garbage-collect a clone's link to the signal, so it is passed again. That resets the referrer, so it is too.
    const { referrer, referrerPolicy } = request;
    return fetch(request.clone(), { referrer, referrerPolicy, ...init, signal });
  };
  return { url, method: (init.method ?? request?.method ?? 'GET').toUpperCase(), headers, signal, replayable, send };
}

/** Whether sending the call again after this refusal cannot do its work twice. */
export function mayResend({ method, headers, replayable }: FetchCall, { status, redirected }: Response): boolean {
  // A 429 or 403 turns a call away before it runs. After a redirect, though, the first call may have run.
  const neverRan = status !== 503 && !redirected;
  return replayable && (neverRan || IDEMPOTENT_METHODS.includes(method) || headers.has('idempotency-key'));
}

function copyOf(body: BodyInit): BodyInit {
  if (body instanceof URLSearchParams) return new URLSearchParams(body);
  if (body instanceof ArrayBuffer) return body.slice(0);
  if (ArrayBuffer.isView(body)) return new Uint8Array(body.buffer, body.byteOffset, body.byteLength).slice();
  if (!(body instanceof FormData)) return body;
  const form = new FormData();
  for (const [name, value] of body) form.append(name, value);
  return form;
}

function isStream(body: unknown): boolean {
  return typeof body === 'object' && body !== null && ('getReader' in body || Symbol.asyncIterator in body);
}

/** A `Request` shows every body as a stream. Only one that was made from a stream is refused the mode `no-cors`. */
function isStreaming(request: Request): boolean {
  const copy = request.clone();
  try {
    discard(new Request(copy, { method: 'POST', mode: 'no-cors' }));
    return false;
  } catch {
    discard(copy);
    return true;
  }
}

/** Cancels a body that nobody will read, which frees its connection or buffer. */
export function discard({ body }: Request | Response): void {
  body?.cancel?.().catch(() => {});
}
