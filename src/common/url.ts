// With no host, the slashes stay: some read `http:///a/b` as the path `/a/b`, and others as `/b` on the host `a`.
const ORIGIN = /^[a-z][a-z\d+.-]*:(?:\/\/[^/\\]+)?/i;

/** The path of a URL or a request target, as it is spelt: without scheme, host, query and fragment. */
export function pathOf(target: string): string {
  const path = before(before(target, '?'), '#');
  return path === '' || path[0] === '/' ? path : path.replace(ORIGIN, '') || '/';
}

/** `text` up to the first `mark`, or all of it if it has none. */
export function before(text: string, mark: string): string {
  const at = text.indexOf(mark);
  return at < 0 ? text : text.slice(0, at);
}
