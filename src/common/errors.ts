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
  /** What was passed for it. */
  readonly value: unknown;

  constructor(code: ErrorCode, message: string, details: ErrorDetails = {}) {
    super(message, details.cause === undefined ? undefined : { cause: details.cause });
    this.code = code;
    this.option = details.option;
    this.value = details.value;
  }
}

/** The error for a wrong value. `remedy` is a sentence that says what to pass instead. */
export function invalid(code: ErrorCode, option: string, value: unknown, remedy: string): HeadgateError {
  return new HeadgateError(code, `${option} cannot be ${show(value)}. ${remedy}`, { option, value });
}

const MAX_SHOWN_LENGTH = 60;

/** A value as a message may quote it: short, on one line, and with no object's contents. */
export function show(value: unknown): string {
  if (typeof value === 'string') {
    return JSON.stringify(value.length > MAX_SHOWN_LENGTH ? `${value.slice(0, MAX_SHOWN_LENGTH)}…` : value);
  }
  if (Array.isArray(value)) return value.length === 0 ? 'an empty array' : 'an array';
  if (typeof value === 'function') return 'a function';
  return typeof value === 'object' && value !== null ? 'an object' : String(value);
}
