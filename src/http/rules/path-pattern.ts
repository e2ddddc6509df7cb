import { invalid } from '../../common/errors.js';
import { isAmbiguous } from './path-variants.js';

/** A path pattern, checked. */
export interface Pattern {
  /** As the user wrote it. */
  readonly text: string;
  /** Those before any final `/*`. A parameter is `PARAMETER`. */
  readonly segments: readonly string[];
  /** Whether it ends in `/*`. */
  readonly open: boolean;
  /** Of two patterns that match a path, the more specific has the lesser rank. */
  readonly rank: string;
}

/** Stands for any `:param` among a pattern's segments. */
export const PARAMETER = ':';

const MAX_PATTERN = 1000;
const SEGMENT = /^(?::\w+|(?!\.\.?$)[^\s:*?#{}()\\]+)$/;

/** Reads a pattern such as `'/users/:id'` or `'/api/*'`. `option` names it in the error. */
export function toPattern(option: string, text: unknown): Pattern {
  if (typeof text === 'string' && text.startsWith('/') && text.length <= MAX_PATTERN) {
    const open = text.endsWith('/*');
    const written = (open ? text.slice(0, -1) : text).split('/').filter(Boolean);
    if (written.every((segment) => SEGMENT.test(segment))) {
      const segments = written.map((segment) => (segment.startsWith(':') ? PARAMETER : segment));
      const rank = segments.map((segment) => (segment === PARAMETER ? '2' : '0')).join('') + (open ? '3' : '1');
      return { text, segments, open, rank };
    }
  }
  const remedy =
    "Pass a whole path such as '/login', '/users/:id' or '/api/*'. A parameter is a whole segment, '/*' comes last, and a literal colon is %3A.";
  throw invalid('INVALID_OPTION', option, text, remedy);
}

/** A test for paths spelt exactly as one of the patterns. */
export function exactMatcher(patterns: readonly Pattern[]): (path: string) => boolean {
  const exact = new RegExp(`^(?:${patterns.map(toSource).join('|')})$`);
  return (path) => path !== '' && exact.test(path) && !isAmbiguous(path);
}

function toSource({ text, segments, open }: Pattern): string {
  const stem = segments.map((segment) => (segment === PARAMETER ? '/[^/]+' : `/${literal(segment)}`)).join('');
  if (open) return `${stem}(?:/.*)?`;
  return text.endsWith('/') ? `${stem}/` : stem;
}

function literal(segment: string): string {
  const sent = segment.replace(/[^!-~]+/g, encodeURIComponent);
  return sent.replace(/[$+.[\]^|]/g, '\\$&').replace(/%3A/gi, '(?::|%3A)');
}
