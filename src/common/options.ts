import { type ErrorCode, HeadgateError, invalid, show } from './errors.js';

/** Throws unless `options` is an object with only `known` names: a misspelt option must not pass for a default. */
export function checkOptions(owner: string, options: unknown, known: readonly string[]): void {
  if (typeof options !== 'object' || options === null || Array.isArray(options)) {
    throw invalid('INVALID_OPTION', `${owner}'s options`, options, `Pass an object with any of: ${known.join(', ')}.`);
  }
  for (const option in options) {
    if (!known.includes(option)) {
      const message = `${owner} has no option ${show(option)}. It takes: ${known.join(', ')}.`;
      throw new HeadgateError('UNKNOWN_OPTION', message, { option, value: Reflect.get(options, option) });
    }
  }
}

/** `value`, if it is a whole number from `least` to `most`. */
export function wholeNumber(code: ErrorCode, option: string, value: unknown, least: number, most: number): number {
  if (typeof value === 'number' && Number.isInteger(value) && value >= least && value <= most) return value;
  const range = `${least} to ${most.toLocaleString('en')}`;
  throw invalid(code, option, value, `Pass a whole number from ${range}.`);
}

/** `value`, if it is one of `choices`. */
export function oneOf<Choice extends string>(option: string, value: unknown, choices: readonly Choice[]): Choice {
  const choice = choices.find((each) => each === value);
  if (choice !== undefined) return choice;
  throw invalid('INVALID_OPTION', option, value, `Pass one of: ${choices.map(show).join(', ')}.`);
}

/** `value`, if it is true or false. False if it is not given. */
export function toFlag(option: string, value: unknown = false): boolean {
  if (typeof value === 'boolean') return value;
  throw invalid('INVALID_OPTION', option, value, 'Pass true or false.');
}

/** Throws unless `value` is a function. */
export function checkFunction(option: string, value: unknown): void {
  if (typeof value !== 'function') throw invalid('INVALID_OPTION', option, value, 'Pass a function.');
}

const MAX_NAME_LENGTH = 200;

/** `value`, if it can name a limiter, a rule or a limit. */
export function toName(option: string, value: unknown): string {
  if (typeof value === 'string' && value !== '' && value.length <= MAX_NAME_LENGTH) return value;
  throw invalid('INVALID_OPTION', option, value, `Pass a string of 1 to ${MAX_NAME_LENGTH} characters, such as 'api'.`);
}
