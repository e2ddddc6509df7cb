// Wording that the server and the browser both use.

const UNITS: readonly [name: string, seconds: number][] = [
  ['day', 86_400],
  ['hour', 3600],
  ['minute', 60],
  ['second', 1],
];

/** `1 hour 29 minutes 58 seconds`. It rounds up to a second, or to a minute if the wait is a day or more. */
export function describeWait(waitMs: number): string {
  const stepSeconds = waitMs >= 86_400_000 ? 60 : 1;
  let left = Math.max(1, Math.ceil(waitMs / 1000 / stepSeconds)) * stepSeconds;
  const parts: string[] = [];
  for (const [name, seconds] of UNITS) {
    if (left >= seconds) parts.push(plural(Math.floor(left / seconds), name));
    left %= seconds;
  }
  return parts.join(' ');
}

/** `1 rule`, or `1,200 rules`. */
export function plural(count: number, noun: string): string {
  return `${count.toLocaleString('en')} ${noun}${count === 1 ? '' : 's'}`;
}

/** `api, login, and search`. */
export function listOf(names: readonly string[]): string {
  return new Intl.ListFormat('en').format(new Set(names));
}
