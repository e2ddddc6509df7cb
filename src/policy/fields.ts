import * as z from 'zod';
import { HeadgateError } from '../common/errors.js';
import { toHeaderName } from '../http/user-input.js';

/**
 * A transform that hands a field to the library's own reader, so that no check is written twice.
 * What the reader throws becomes the field's mistake.
 */
export function readBy<Input, Output>(
  read: (value: Input) => Output,
): (value: Input, context: z.RefinementCtx) => Output {
  return (value, context) => {
    try {
      return read(value);
    } catch (error) {
      if (!(error instanceof HeadgateError)) throw error;
      const { option = '', message } = error;
      // The message starts with the option's name. Remove that, since the field's whole path is put in front later.
      const rest = message.startsWith(`${option} `) ? message.slice(option.length + 1) : `is wrong. ${message}`;
      const inner = typeof value === 'object' && value !== null && !Array.isArray(value) && option in value;
      context.addIssue({ code: 'custom', message: rest, path: inner ? [option] : [] });
      return z.NEVER;
    }
  };
}

/** A string that is valid unless `check` throws. It is not changed. */
export function checkedString(check: (text: string) => unknown): z.ZodType<string, string> {
  return z.string().transform(
    readBy((text) => {
      check(text);
      return text;
    }),
  );
}

/** `value` in lower case, if it is text. */
export function lowered<Value>(value: Value): Value | string {
  return typeof value === 'string' ? value.toLowerCase() : value;
}

/** One of `choices`, in any letter case. */
export function choice<const Choices extends readonly string[]>(choices: Choices): z.ZodType<Choices[number]> {
  return z.preprocess(lowered, z.enum(choices));
}

/** The name of a limit, rule, tier or policy. */
export const name = z.string().min(1).max(200);

/** A header's name, in lower case. */
export const headerName = z.string().transform(readBy((text) => toHeaderName('header', text)));

const SHA256_REMEDY = 'Write the 64 hexadecimal digits that `printf %s "$KEY" | sha256sum` prints, in quotes.';

/** The digest of a secret, in lower case. */
export const sha256 = z
  .string(SHA256_REMEDY)
  .regex(/^[\da-fA-F]{64}$/, SHA256_REMEDY)
  .describe('The SHA-256 of the secret, in hexadecimal.')
  .transform((digits) => digits.toLowerCase());
