import type { IncomingMessage, ServerResponse } from 'node:http';
import { expectSameOrigin } from '../server/access.js';
import { expectMethod, HttpError, isObject, readJson, sendError, sendJson } from '../server/exchange.js';
import type { LivePage } from './live-page.js';
import { PAGE, PAGE_HEADERS } from './page.js';

/** Answers a request by itself, and never rejects. */
export type PageHandler<Req = IncomingMessage> = (request: Req, response: ServerResponse) => Promise<void>;

/** Who may use the page. Each check throws an `HttpError`, or rejects with one, to refuse a request. */
export interface PageAccess<Req> {
  /** Checks a request for the page itself, which holds no data. */
  page(request: Req): unknown;
  /** Checks a command. */
  data(request: Req): unknown;
}

/** Serves the page for GET and its commands for POST, at whatever URL it is mounted. */
export function pageHandler<Req extends IncomingMessage>(page: LivePage, access: PageAccess<Req>): PageHandler<Req> {
  return async (request, response) => {
    try {
      expectMethod(request, ['GET', 'HEAD', 'POST']);
      if (request.method !== 'POST') {
        await access.page(request);
        response.writeHead(200, PAGE_HEADERS).end(PAGE);
        return;
      }
      expectSameOrigin(request);
      await access.data(request);
      const answer = await page.run(await readCommand(request));
      sendJson(response.setHeader('Cache-Control', 'no-store'), 200, answer);
    } catch (error) {
      sendError(response, error);
    }
  };
}

async function readCommand(request: IncomingMessage & { body?: unknown }): Promise<Record<string, unknown>> {
  // No form can send this type, and a script on another site must ask first.
  if (!/^application\/json *(;|$)/i.test(request.headers['content-type'] ?? '')) {
    throw new HttpError(415, 'Send Content-Type: application/json.');
  }
  if (!request.readableEnded) return readJson(request);
  // The application's body parser came first.
  if (isObject(request.body)) return request.body;
  throw new HttpError(400, 'The body is not a JSON object, or a body parser took it. Mount the page before parsers.');
}
