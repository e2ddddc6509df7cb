import { invalid } from '../../common/errors.js';
import { oneOf } from '../../common/options.js';

const STYLES = ['legacy', 'draft-6', 'draft-7', 'draft-8', 'draft-12'] as const;

/** `'legacy'` is `X-RateLimit-*`; the others are versions of the IETF's draft. */
export type HeaderStyle = (typeof STYLES)[number];

/** The `headers` option, checked. */
export interface Styles {
  readonly legacy: boolean;
  readonly draft: Exclude<HeaderStyle, 'legacy'> | undefined;
}

/** Reads the `headers` option. Undefined means that none are sent. */
export function toStyles(value: unknown = ['legacy', 'draft-8']): Styles | undefined {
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

/** For frameworks that would lower each name's case on each response. */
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

/** The parts of one limit's headers that are the same on every response. */
export interface Label {
  readonly name: string;
  /** The name as a structured-field string. */
  readonly quoted: string;
  readonly size: string;
  readonly windowSeconds: number;
}

/** Whole seconds, rounded up, so that a client that waits so long is never early. */
export function toSeconds(durationMs: number): number {
  return Math.ceil(durationMs / 1000);
}

/** `text` in printable ASCII, the rest percent-encoded. */
export function headerText(text: string): string {
  return text.replace(/[^ -~]+/g, (run) => encodeURIComponent(run.replace(/\p{Surrogate}/gu, '\ufffd')));
}

/** The label of a limit. */
export function toLabel(name: string, size: number, windowMs: number): Label {
  const quoted = `"${headerText(name).replace(/["\\]/g, '\\$&')}"`;
  return { name, quoted, size: String(size), windowSeconds: toSeconds(windowMs) };
}

/** The labels, with any that repeats an earlier one's name numbered: the drafts allow no name twice, in any case. */
export function distinctLabels(labels: readonly Label[]): Label[] {
  const taken = new Set<string>();
  return labels.map((label) => {
    let name = label.name;
    for (let count = 2; taken.has(name.toLowerCase()); count++) name = `${label.name}-${count}`;
    taken.add(name.toLowerCase());
    return name === label.name ? label : toLabel(name, Number(label.size), label.windowSeconds * 1000);
  });
}

/** The value of `RateLimit-Policy` for limits with distinct labels, of which `bound` is the one reported. */
export function policyField(draft: Styles['draft'], labels: readonly Label[], bound: Label): string {
  if (draft !== 'draft-6' && draft !== 'draft-7') {
    return labels.map(({ quoted, size, windowSeconds }) => `${quoted};q=${size};w=${windowSeconds}`).join(', ');
  }
  // These drafts tell policies apart by their size alone.
  const bySize = new Map([...labels, bound].map((label) => [label.size, label]));
  return [...bySize.values()].map(({ size, windowSeconds }) => `${size};w=${windowSeconds}`).join(', ');
}

/** What the headers say of the binding limit. */
export interface Report {
  readonly label: Label;
  /** From `policyField`. */
  readonly policy: string;
  readonly remaining: number;
  /** The wait until the limit is whole again; on a refusal, the wait that `Retry-After` gives. */
  readonly resetAfterMs: number;
  /** When the decision was made, in epoch milliseconds. */
  readonly at: number;
}

/** Writes a report in the given styles. */
export function writeReport<Target>(sink: HeaderSink<Target>, target: Target, styles: Styles, report: Report): void {
  const { names } = sink;
  const { label, remaining, resetAfterMs } = report;
  if (styles.legacy) {
    sink.set(target, names.legacyLimit, label.size);
    sink.set(target, names.legacyRemaining, `${remaining}`);
    sink.set(target, names.legacyReset, epochText(toSeconds(report.at + resetAfterMs)));
  }
  const { draft } = styles;
  if (draft === undefined) return;
  const reset = toSeconds(resetAfterMs);
  if (draft === 'draft-8') sink.set(target, names.state, `${label.quoted};r=${remaining};t=${reset}`);
  else if (draft === 'draft-12') sink.set(target, names.state, `${label.quoted};a=${remaining};w=${reset}`);
  else if (draft === 'draft-7')
    sink.set(target, names.state, `limit=${label.size}, remaining=${remaining}, reset=${reset}`);
  else {
    sink.set(target, names.limit, label.size);
    sink.set(target, names.remaining, `${remaining}`);
    sink.set(target, names.reset, `${reset}`);
  }
  sink.set(target, names.policy, report.policy);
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
