import type { ServerResponse } from 'node:http';
import type { Http2ServerResponse } from 'node:http2';
import type { Socket } from 'node:net';
import type { Lifecycle } from '../../http/response/lifecycle.js';

/** What a handler calls to answer. After a hang-up these calls emit no event, so they are intercepted. */
const ANSWERING_METHODS = ['writeHead', 'write', 'end'] as const;

/** Reports to `lifecycle` what happens to a Node response, on HTTP/1.1 or HTTP/2. `response` is the framework's own. */
export function watchNodeResponse<Res>(lifecycle: Lifecycle<Res>, raw: ServerResponse, response: Res): void {
  let isOver = false;
  function hangUp(): void {
    if (isOver) return;
    isOver = true;
    for (const method of ANSWERING_METHODS) beforeCall(raw, method, () => lifecycle.answered());
    lifecycle.hungUp();
  }
  function close(): void {
    if (raw.headersSent) lifecycle.answered();
    hangUp();
  }
  function finish(): void {
    if (isCutOff(raw)) close();
    if (isOver) return;
    isOver = true;
    lifecycle.responded(raw.statusCode, response);
    lifecycle.ended('finished');
  }

  raw.on('pipe', () => lifecycle.answered());
  beforeCall(raw, 'destroy', () => lifecycle.ended(isOver || isCutOff(raw) ? 'abandoned' : 'failed'));
  // If something, such as a timeout, has answered before the handler ran, the client will never get the handler's answer.
  if (raw.writableEnded || raw.destroyed || isCutOff(raw)) {
    hangUp();
    return;
  }
  raw.on('finish', finish);
  // A cancelled HEAD request emits nothing on its response until the handler answers.
  streamOf(raw)?.once('close', finish);
  raw.on('close', close);
  if (raw.socket === null && raw.req?.socket) watchPipelined(raw, close);
}

/** The HTTP/2 stream of a response, if it has one. */
function streamOf(raw: ServerResponse): Http2ServerResponse['stream'] | undefined {
  return (raw as unknown as Partial<Http2ServerResponse>).stream;
}

/** Whether the client has gone without the whole response. Node may emit `finish` even then, and on HTTP/2 always does. */
function isCutOff(raw: ServerResponse): boolean {
  const stream = streamOf(raw);
  if (stream === undefined) return Boolean(raw.req?.socket?.destroyed || raw.req?.socket?.errored);
  return stream.aborted || Boolean(stream.rstCode) || ((stream.closed || stream.destroyed) && !raw.headersSent);
}

function beforeCall(raw: ServerResponse, name: 'destroy' | (typeof ANSWERING_METHODS)[number], call: () => void): void {
  const method = raw[name];
  Reflect.set(raw, name, function (this: unknown, ...parameters: unknown[]): unknown {
    call();
    return Reflect.apply(method, this, parameters);
  });
}

const pipelined = new WeakMap<Socket, Set<() => void>>();

/** A pipelined response waits for its turn without a socket, and gets no `close` event if the client leaves meanwhile. */
function watchPipelined(raw: ServerResponse, close: () => void): void {
  const { socket } = raw.req;
  const waiting = pipelined.get(socket) ?? new Set();
  // One listener serves them all, because Node warns of a leak at the eleventh.
  if (!pipelined.has(socket)) {
    pipelined.set(socket, waiting);
    socket.once('close', () => {
      for (const each of waiting) each();
    });
  }
  waiting.add(close);
  raw.on('close', () => waiting.delete(close));
}
