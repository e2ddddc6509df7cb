import { invalid } from '../../common/errors.js';
import { oneOf } from '../../common/options.js';

const STYLES = ['legacy', 'draft-6', 'draft-7', 'draft-8', 'draft-12'] as const;

/** `'legacy'` is `X-RateLimit-*`; the others are versions of the IETF's draft. */
export type HeaderStyle = (typeof STYLES)[number];

/** The `headers` option, checked. */
export interface HeaderStyles {
  readonly legacy: boolean;
  readonly draft: Exclude<HeaderStyle, 'legacy'> | undefined;
}

/** Reads the `headers` option. Undefined means that none are sent. */
export function toHeaderStyles(value: unknown = ['legacy', 'draft-8']): HeaderStyles | undefined {
  if (value === false) return undefined;
  const styles = Array.isArray(value) ? value.map((style) => oneOf('headers', style, STYLES)) : undefined;
  const drafts = styles?.filter((style) => style !== 'legacy') ?? [];
  if (styles === undefined || drafts.length > 1) {
    const remedy = "Pass false, or an array of 'legacy' and at most one draft, such as ['legacy', 'draft-8'].";
    throw invalid('INVALID_OPTION', 'headers', value, remedy);
  }
  return styles.length === 0 ? undefined : { legacy: styles.includes('legacy'), draft: drafts[0] };
}

/** The headers' names as they are usually written. */
export const HEADER_NAMES = {
  legacyLimit: 'X-RateLimit-Limit',
  legacyRemaining: 'X-RateLimit-Remaining',
  legacyReset: 'X-RateLimit-Reset',
  plan: 'X-RateLimit-Plan',
  limit: 'RateLimit-Limit',
  remaining: 'RateLimit-Remaining',
  reset: 'RateLimit-Reset',
  state: 'RateLimit',
  policy: 'RateLimit-Policy',
};

/** The same in lower case, which saves work in frameworks that convert each name on each response. */
export const LOWER_CASE_NAMES: typeof HEADER_NAMES = {
  legacyLimit: 'x-ratelimit-limit',
  legacyRemaining: 'x-ratelimit-remaining',
  legacyReset: 'x-ratelimit-reset',
  plan: 'x-ratelimit-plan',
  limit: 'ratelimit-limit',
  remaining: 'ratelimit-remaining',
  reset: 'ratelimit-reset',
  state: 'ratelimit',
  policy: 'ratelimit-policy',
};

/** How headers get on to one kind of response. */
export interface HeaderSink<Target> {
  readonly names: typeof HEADER_NAMES;
  set(target: Target, name: string, value: string): void;
}

/** Collects headers in an object. */
export const recordSink: HeaderSink<Record<string, string>> = {
  names: HEADER_NAMES,
  set(record, name, value): void {
    record[name] = value;
  },
};

/** The IETF draft's word for a limit: the parts of its headers that are the same on every response. */
export interface QuotaPolicy {
  readonly name: string;
  /** The name as a structured-field string. */
  readonly quoted: string;
  readonly size: string;
  /** 0 for a limit on simultaneous requests, which has no window. */
  readonly windowSeconds: number;
}

/** Whole seconds, rounded up, so that a client that waits this long is never too early. */
export function toSeconds(durationMs: number): number {
  return Math.ceil(durationMs / 1000);
}

/** `text` in printable ASCII, the rest percent-encoded. */
export function headerText(text: string): string {
  return text.replace(/[^ -~]+/g, (run) => encodeURIComponent(run.replace(/\p{Surrogate}/gu, '\ufffd')));
}

/** Describes a limit for the headers. */
export function toQuotaPolicy(name: string, size: number, windowMs: number): QuotaPolicy {
  const quoted = `"${headerText(name).replace(/["\\]/g, '\\$&')}"`;
  return { name, quoted, size: String(size), windowSeconds: toSeconds(windowMs) };
}

/** What the headers say of the binding limit. */
export interface HeaderValues {
  readonly binding: QuotaPolicy;
  /** The value of `RateLimit-Policy`. */
  readonly policyText: string;
  readonly remaining: number;
  /** The wait until the full limit is available again; on a refusal, the wait that `Retry-After` gives. */
  readonly resetAfterMs: number;
  /** When the decision was made, in epoch milliseconds. */
  readonly at: number;
}

/** Writes the headers in the given styles. */
export function writeHeaderValues<Target>(
  sink: HeaderSink<Target>,
  target: Target,
  styles: HeaderStyles,
  values: HeaderValues,
): void {
  const { names } = sink;
  const { binding, remaining, resetAfterMs } = values;
  if (styles.legacy) {
    sink.set(target, names.legacyLimit, binding.size);
    sink.set(target, names.legacyRemaining, `${remaining}`);
    sink.set(target, names.legacyReset, epochText(toSeconds(values.at + resetAfterMs)));
  }
  const { draft } = styles;
  if (draft === undefined) return;
  const reset = toSeconds(resetAfterMs);
  if (draft === 'draft-8') sink.set(target, names.state, `${binding.quoted};r=${remaining};t=${reset}`);
  else if (draft === 'draft-12') sink.set(target, names.state, `${binding.quoted};a=${remaining};w=${reset}`);
  else if (draft === 'draft-7')
    sink.set(target, names.state, `limit=${binding.size}, remaining=${remaining}, reset=${reset}`);
  else {
    sink.set(target, names.limit, binding.size);
    sink.set(target, names.remaining, `${remaining}`);
    sink.set(target, names.reset, `${reset}`);
  }
  if (values.policyText !== '') sink.set(target, names.policy, values.policyText);
}

let lastEpochSeconds = 0;
let lastEpochText = '0';

/** A number this large is slow to print, and responses in the same second mostly share it. */
function epochText(seconds: number): string {
  if (seconds !== lastEpochSeconds) {
    lastEpochSeconds = seconds;
    lastEpochText = String(seconds);
  }
  return lastEpochText;
}
