import { invalid } from '../../common/errors.js';
import { toFilledList } from '../user-input.js';

const COMMON = ['GET', 'POST', 'PUT', 'PATCH', 'DELETE', 'OPTIONS', 'QUERY'];
const RARE = `HEAD CONNECT TRACE ACL BIND CHECKOUT COPY LINK LOCK M-SEARCH MERGE MKACTIVITY MKCALENDAR MKCOL MOVE NOTIFY
PROPFIND PROPPATCH PURGE REBIND REPORT SEARCH SOURCE SUBSCRIBE UNBIND UNLINK UNLOCK UNSUBSCRIBE`;

/** Every value of `countedMethod`. */
export const COUNTED_METHODS: readonly string[] = [...COMMON, 'OTHER'];

/** A method as counters and metrics know it: `HEAD` runs `GET`'s handler, and all rare methods share one counter. */
export function countedMethod(method: string): string {
  if (COMMON.includes(method)) return method;
  return method === 'HEAD' ? 'GET' : 'OTHER';
}

/** Whether a rule's `methods` cover a method. `GET` covers `HEAD`. */
export function coversMethod(methods: readonly string[], method: string): boolean {
  return methods.includes(method) || (method === 'HEAD' && methods.includes('GET'));
}

/** The `methods` option, checked and in capitals. A misspelt method would leave its route unlimited. */
export function toMethods(value: unknown): string[] {
  const known = [...COMMON, ...RARE.split(/\s/)];
  return toFilledList('methods', value, "['POST']").map((method) => {
    if (typeof method === 'string' && known.includes(method.toUpperCase())) return method.toUpperCase();
    throw invalid('INVALID_OPTION', 'methods', method, "Pass HTTP methods, such as 'GET' or 'POST'.");
  });
}
