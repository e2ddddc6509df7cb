import type { FastifyReply, FastifyRequest } from 'fastify';
import type { Engine } from '../../http/engine.js';
import type { Refusal } from '../../http/response/refusal.js';
import { admit, type Responder } from '../shared/node.js';
import { fastifyResponder } from './reader.js';

// A request that waits for `preHandler` never gets there if parsing, validation or authentication answers it first.
// An `onSend` hook would see that answer, but it would slow every route, and Fastify runs the handler of a request
// whose answer is waiting in one. So the reply's own `send` is intercepted, on those requests alone.

/** Headers that would tell a refused client what the replaced answer was. */
const REVEALING_HEADERS = ['location', 'www-authenticate', 'content-encoding'];

/**
 * Decides the request when something answers it, and puts a refusal in that answer's place.
 * Returns the function to call once the request has reached its usual decision instead.
 */
export function decideIfAnsweredEarly(
  engine: Engine<FastifyRequest, FastifyReply>,
  request: FastifyRequest,
  reply: FastifyReply,
): () => void {
  const send = reply.send.bind(reply);
  let undecided = true;
  reply.send = (payload?: unknown): FastifyReply => {
    if (!undecided || reply.sent || request.rateLimit?.allowed === false) return send(payload);
    undecided = false;
    // Fastify goes on to the next hook, and then the handler, unless the reply looks sent.
    Object.defineProperty(reply, 'sent', { value: true, configurable: true });
    decideEarly(engine, request, reply, (refusal) => {
      Reflect.deleteProperty(reply, 'sent');
      // An error still goes to the application's error handler, and it is that handler's answer that is replaced.
      if (refusal !== undefined) reply.send = () => send(prepareRefusal(reply, refusal));
      try {
        send(refusal === undefined || payload instanceof Error ? payload : prepareRefusal(reply, refusal));
      } catch (error) {
        // Whoever called `send` may no longer be there to catch this.
        send(error);
      }
    });
    return reply;
  };
  return () => {
    undecided = false;
  };
}

/** Calls `answer` once, with the refusal if there is one. */
function decideEarly(
  engine: Engine<FastifyRequest, FastifyReply>,
  request: FastifyRequest,
  reply: FastifyReply,
  answer: (refusal?: Refusal) => void,
): void {
  const responder: Responder<FastifyReply> = { ...fastifyResponder, send: (_reply, refusal) => answer(refusal) };
  admit(engine, responder, request, reply, (error) => {
    // A callback may fail because the body or the user is missing. The rules that need neither still apply.
    if (error === undefined) answer();
    else admit(engine.withoutCallbacks(), responder, request, reply, () => answer());
  });
}

/** Gives the reply a refusal's status and headers in place of another answer's, and returns the body. */
function prepareRefusal(reply: FastifyReply, { status, headers, body }: Refusal): string {
  for (const name of REVEALING_HEADERS) reply.removeHeader(name);
  reply.code(status).headers(headers);
  return body;
}
