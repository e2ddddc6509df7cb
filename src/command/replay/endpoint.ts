import type { LogEntry } from './log/entry.js';

/** A number, or a segment that is long, has a digit and is no file name: a UUID, a hash or a token. */
const ID = /\/(?:\d+|(?=[\w=~+%-]*\d)[\w=~+%-]{20,}|eyJ[\w.-]{20,})(?=[/;]|$)/g;
/** As in `;jsessionid=…`. */
const PARAMETERS = /;[^/]*/g;
/** Most paths have no id and no parameter. This quick test saves both replacements for them. */
const MAY_HAVE_EITHER = /[\d;]|eyJ/;

/** What a request is listed under: `GET /users/:id`. Ids would split one endpoint into many, and may be secrets. */
export function endpointOf({ method = '?', path }: LogEntry): string {
  if (path === undefined) return '(garbled request)';
  return `${method} ${MAY_HAVE_EITHER.test(path) ? path.replace(PARAMETERS, '').replace(ID, '/:id') : path}`;
}
