import { brand } from './brand.js';

/** What went wrong. docs/errors.md gives each code's remedy. */
export type ErrorCode =
  | 'INVALID_OPTION'
  | 'UNKNOWN_OPTION'
  | 'INVALID_LIMIT'
  | 'INVALID_DURATION'
  | 'INVALID_KEY'
  | 'INVALID_COST'
  | 'INVALID_DECISION'
  | 'INVALID_POLICY'
  | 'INVALID_LOG'
  | 'SHARED_STATE'
  | 'MIXED_STORES'
  | 'NOT_SYNCHRONOUS'
  | 'NO_ADDRESS'
  | 'UNKNOWN_RULE'
  | 'STORE_UNAVAILABLE';

/** The option or argument at fault, and what lay behind the fault. */
export interface ErrorDetails {
  option?: string;
  value?: unknown;
  cause?: unknown;
}

/** A mistake in how Headgate was called, or a store that cannot be reached. A refusal is never an error. */
export class HeadgateError extends Error {
  static {
    brand(HeadgateError, 'HeadgateError');
  }

  override readonly name = 'HeadgateError';
  readonly code: ErrorCode;
  /** The name of the option or argument at fault, if one is. */
  readonly option: string | undefined;
  /** What was passed for it. It can be a client or a password, so it is not enumerable, and loggers leave it out. */
  declare readonly value: unknown;

  constructor(code: ErrorCode, message: string, details: ErrorDetails = {}) {
    super(message, details.cause === undefined ? undefined : { cause: details.cause });
    this.code = code;
    this.option = details.option;
    const { value } = details;
    Object.defineProperty(this, 'value', { value: typeof value === 'string' ? withoutSecrets(value) : value });
  }
}

/** The error for a wrong value. `remedy` is a sentence that says what to pass instead. */
export function invalid(code: ErrorCode, option: string, value: unknown, remedy: string): HeadgateError {
  return new HeadgateError(code, `${option} cannot be ${show(value)}. ${remedy}`, { option, value });
}

/** The error for an object of the wrong kind. `kind` says what it should be, such as `'a limiter'`. */
export function isNot(code: ErrorCode, option: string, value: unknown, kind: string, remedy: string): HeadgateError {
  const subject = typeof value === 'object' && value !== null ? option : `${option} is ${show(value)}, which`;
  return new HeadgateError(code, `${subject} is not ${kind}. ${remedy}`, { option, value });
}

/** Where a secret begins in a connection string's settings, such as `?password=` or `,pwd=`. */
const SECRET_SETTING = /(password|pwd|secret|token)(\s*=).*/is;

/** The text without the user and password of a URL, and without all that follows a setting such as `password=`. */
export function withoutSecrets(text: string): string {
  // A password that was not escaped can hold any character, so all up to the last @ is left out.
  const [start, end] = [text.indexOf('://') + 3, text.lastIndexOf('@')];
  const cut = start >= 3 && end > start ? `${text.slice(0, start)}…${text.slice(end)}` : text;
  return cut.replace(SECRET_SETTING, '$1$2…');
}

const MAX_SHOWN_LENGTH = 60;

/** A value as a message may quote it: short, on one line, and with no secret and no object's contents. */
export function show(value: unknown): string {
  if (typeof value === 'string') {
    const text = withoutSecrets(value);
    return JSON.stringify(text.length > MAX_SHOWN_LENGTH ? `${text.slice(0, MAX_SHOWN_LENGTH)}…` : text);
  }
  if (Array.isArray(value)) return value.length === 0 ? 'an empty array' : 'an array';
  if (typeof value === 'function') return 'a function';
  return typeof value === 'object' && value !== null ? 'an object' : String(value);
}
