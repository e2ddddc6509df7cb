import type { Reader } from '../reader.js';

// Middleware such as method-override, and frameworks such as Laravel, let a request name the method that it is to be
// treated as. That may happen after the limiter has run, so a rule's `methods` are matched against these names too.

const HEADERS = ['x-http-method-override', 'x-http-method', 'x-method-override'];
const FIELD = '_method';

/** The methods that a request asks for in a header, in its query or in its parsed body, in capitals. */
export function overridingMethods<Req>(reader: Reader<Req>, request: Req): string[] {
  const body = reader.parsedBody?.(request) as Readonly<Record<string, unknown>> | undefined;
  const values = [...HEADERS.map((name) => reader.header(request, name)), body?.[FIELD]];
  const methods: string[] = [];
  for (const value of values.concat(queryValues(reader.target(request)))) {
    if (typeof value === 'string') for (const method of value.split(',')) methods.push(method.trim().toUpperCase());
  }
  return methods;
}

function queryValues(target: string): string[] {
  const start = target.indexOf('?');
  // Parsing is slow, and the field can only be there if its name is, plainly or with an escape.
  if (start < 0 || !(target.includes('method', start) || target.includes('%', start))) return [];
  const query = new URLSearchParams(target.slice(start).split('#', 1)[0]);
  // PHP reads a dot in a field's name as an underscore.
  return [...query.getAll(FIELD), ...query.getAll('.method')];
}
