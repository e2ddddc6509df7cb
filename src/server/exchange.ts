import { type IncomingMessage, type ServerResponse, STATUS_CODES } from 'node:http';
import { HeadgateError, invalid } from '../common/errors.js';

/** A request that cannot be served, and the status that says why. */
export class HttpError extends Error {
  constructor(
    readonly status: number,
    message: string,
    readonly headers: Readonly<Record<string, string>> = {},
  ) {
    super(message);
  }
}

const MAX_BODY_BYTES = 64 * 1024;

/** The request's body, which must be a JSON object of at most 64 KB. */
export function readJson(request: IncomingMessage): Promise<Record<string, unknown>> {
  return new Promise((resolve, reject) => {
    const chunks: Buffer[] = [];
    let bytes = 0;
    if (Number(request.headers['content-length']) > MAX_BODY_BYTES) throw tooLarge();
    request.on('data', (chunk: Buffer) => {
      if (bytes > MAX_BODY_BYTES) return;
      bytes += chunk.length;
      if (bytes > MAX_BODY_BYTES) reject(tooLarge());
      else chunks.push(chunk);
    });
    request.on('error', () => reject(new HttpError(400, 'The body was cut short.')));
    request.on('end', () => {
      const body = parseJson(chunks.length === 1 ? chunks[0] : Buffer.concat(chunks));
      if (isObject(body)) resolve(body);
      else reject(new HttpError(400, 'The body is not a JSON object.'));
    });
  });
}

const utf8 = new TextDecoder();

function parseJson(bytes: Buffer): unknown {
  try {
    const text = utf8.decode(bytes);
    const value: unknown = JSON.parse(text);
    return LONG_DIGITS.test(text) ? JSON.parse(quoteLargeIntegers(text)) : value;
  } catch {
    // The parser's own message would quote the body, which can hold an API key.
    return undefined;
  }
}

const LONG_DIGITS = /\d{16}/;
const STRING_OR_NUMBER = /"(?:[^"\\]|\\.)*"|-?\d[\d.eE+-]*/g;

/** Turns the integers in valid JSON that JavaScript would round into strings, so that 64-bit ids stay distinct. */
function quoteLargeIntegers(json: string): string {
  return json.replace(STRING_OR_NUMBER, (token) =>
    /^-?\d+$/.test(token) && !Number.isSafeInteger(Number(token)) ? `"${token}"` : token,
  );
}

function tooLarge(): HttpError {
  return new HttpError(413, 'The body is over 64 KB.');
}

/** Whether `value` is what JSON calls an object. */
export function isObject(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/** Returns a body's field if it is a non-empty string, and throws otherwise. */
export function toField(field: string, value: unknown, example?: string): string {
  if (typeof value === 'string' && value !== '') return value;
  const remedy = example === undefined ? 'Pass a non-empty string.' : `Pass a string such as "${example}".`;
  throw invalid('INVALID_OPTION', field, value, remedy);
}

/** Throws unless the request has one of the `methods`. */
export function expectMethod({ method = '' }: IncomingMessage, methods: readonly string[]): void {
  if (!methods.includes(method))
    throw new HttpError(405, `Use ${methods.join(' or ')}.`, { Allow: methods.join(', ') });
}

/** Answers with JSON. */
export function sendJson(response: ServerResponse, status: number, value: unknown): void {
  const body = JSON.stringify(value);
  response.writeHead(status, { 'Content-Type': 'application/json', 'Content-Length': Buffer.byteLength(body) });
  response.end(body);
}

/** Answers a request that failed. An unexpected error is logged, and its text is left out of the answer. */
export function sendError(response: ServerResponse, error: unknown): void {
  const { status, message, headers } = toHttpError(error);
  for (const [name, value] of Object.entries(headers)) response.setHeader(name, value);
  sendJson(response, status, { error: STATUS_CODES[status], message });
}

function toHttpError(error: unknown): HttpError {
  if (error instanceof HttpError) return error;
  if (error instanceof HeadgateError) {
    const down = error.code === 'STORE_UNAVAILABLE';
    return down ? new HttpError(503, 'The store cannot be reached.') : new HttpError(400, error.message);
  }
  console.error('headgate: a request failed.', error);
  return new HttpError(500, "The request failed. The server's log says why.");
}
