import { before } from '../../common/url.js';

// Routers disagree on what a path means: one decodes it, one resolves `..`, one takes `\` for `/`.
// So a limit matches every reading of a path, and an exemption only a path that has a single reading.

const SIMPLE = /^(?:\/(?!index\.php)[\w~@:,=+-][\w~@:,=+.-]*)+$/i;
const AMBIGUOUS = /^[^/]|\/\/|\/\.\.?(?:\/|$)|[\\;]|%(?:2e|2f|5c|25|3b|3f|23|[01].)|[^!-~]/i;

/** Whether every router reads the path the same way, letter case aside. Nearly all paths are simple. */
export function isSimple(path: string): boolean {
  return SIMPLE.test(path);
}

/** Whether some router or proxy could take the path for one in another place. */
export function isAmbiguous(path: string): boolean {
  return AMBIGUOUS.test(path);
}

/** A segment as patterns are compared with it: decoded once, as far as it can be, and in lower case. */
export function foldSegment(segment: string): string {
  return segment.replace(/(?:%[\da-f]{2})+/gi, decode).toLowerCase();
}

// Unlike decodeURIComponent it never throws, which a path full of broken escapes would make slow.
const utf8 = new TextDecoder('utf-8', { ignoreBOM: true });

function decode(escapes: string): string {
  return utf8.decode(Uint8Array.from(escapes.split('%').slice(1), (hex) => Number.parseInt(hex, 16)));
}

/** Each of these is done by some router or proxy, and not by others. */
const REWRITES: readonly ((path: string) => string)[] = [
  (path) => before(path, ';'),
  (path) => path.replaceAll('\\', '/'),
  (path) => path.replace(/%2f/gi, '/'),
];

/** Every way to read a path, as lists of segments, not yet folded. An empty segment may be a parameter, or nothing. */
export function readings(path: string): string[][] {
  const spellings = new Set([path.trimEnd()]);
  for (const rewrite of REWRITES) for (const spelling of [...spellings]) spellings.add(rewrite(spelling));
  // What `new URL(request.url, base)` gives, to which `//host/login` is `/login`.
  if (isAmbiguous(path) && URL.canParse(path, 'http://host')) spellings.add(new URL(path, 'http://host').pathname);
  spellings.add(path);

  return [...spellings].flatMap((spelling) => {
    const segments = spelling.replace(/^\//, '').replace(/%2e/gi, '.').split('/');
    const hasDots = segments.includes('.') || segments.includes('..');
    const lists = hasDots ? [segments, resolveDots(segments), resolveDots(segments.filter(Boolean))] : [segments];
    return lists.flatMap(withoutFrontController);
  });
}

/** `index.php`, each character of which may be an escape. */
const FRONT_CONTROLLER =
  /^(?:i|%[46]9)(?:n|%[46]e)(?:d|%[46]4)(?:e|%[46]5)(?:x|%[57]8)\.(?:p|%[57]0)(?:h|%[46]8)(?:p|%[57]0)/i;

/** The segments, and how a PHP framework reads them: to Laravel, `/index.php/login` and `/index.phplogin` are `/login`. */
function withoutFrontController(segments: string[]): string[][] {
  const at = segments.findIndex((segment) => FRONT_CONTROLLER.test(segment));
  return at < 0 ? [segments] : [segments, segments.with(at, segments[at].replace(FRONT_CONTROLLER, ''))];
}

function resolveDots(segments: readonly string[]): string[] {
  const resolved: string[] = [];
  for (const segment of segments) {
    if (segment === '..') resolved.pop();
    else if (segment !== '.') resolved.push(segment);
  }
  return segments.at(-1) === '.' || segments.at(-1) === '..' ? [...resolved, ''] : resolved;
}
