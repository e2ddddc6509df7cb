import type { BoundLimitSet } from '../../limiter/limit-set.js';
import { type HeaderStyles, type QuotaPolicy, toQuotaPolicy, toSeconds } from './headers.js';

const SLOTS_UNIT = 'qu="concurrent-requests"';

/** The `RateLimit-Policy` header of some limits. Its text is built once, and not for each response. */
export class PolicyHeader {
  /** An entry lasts as long as the limit set that its key describes. */
  #combinations: WeakMap<PolicyHeader, PolicyHeader> | undefined;
  #draft: HeaderStyles['draft'];
  #texts: string[] = [];

  /** `policies` has one for each limit, in order. A header for one request has a `base`, which lasts and has the same names. */
  private constructor(
    readonly policies: readonly QuotaPolicy[],
    private readonly base?: PolicyHeader,
  ) {}

  /** The header of a rule's limits. A limit with no name takes the rule's, with its window if there are several. */
  static of({ limits }: BoundLimitSet, ruleName: string): PolicyHeader {
    const nameFor = (windowMs: number): string =>
      limits.length === 1 ? ruleName : `${ruleName}-${windowMs === 0 ? 'concurrent' : `${toSeconds(windowMs)}s`}`;
    return new PolicyHeader(
      withDistinctNames(
        limits.map(({ name, size, windowMs }) => toQuotaPolicy(name ?? nameFor(windowMs), size, windowMs)),
      ),
    );
  }

  /** This header for a limit set whose base it describes. */
  withSizesOf({ limits }: BoundLimitSet): PolicyHeader {
    return this.#withSizes(limits);
  }

  /** The header that lists these limits, and then those of `other`. */
  concat(other: PolicyHeader): PolicyHeader {
    if (this.base !== undefined || other.base !== undefined) {
      return (this.base ?? this).concat(other.base ?? other).#withSizes(this.policies.concat(other.policies));
    }
    this.#combinations ??= new WeakMap();
    let combined = this.#combinations.get(other);
    if (combined === undefined) {
      combined = new PolicyHeader(withDistinctNames([...this.policies, ...other.policies]));
      this.#combinations.set(other, combined);
    }
    return combined;
  }

  /** The header's value, when the limit at `bindingIndex` is the binding one. */
  text(draft: HeaderStyles['draft'], bindingIndex: number): string {
    if (draft === undefined) return '';
    if (draft !== this.#draft) {
      this.#draft = draft;
      this.#texts = [];
    }
    this.#texts[bindingIndex] ??= format(draft, this.policies, this.policies[bindingIndex]);
    return this.#texts[bindingIndex];
  }

  #withSizes(sized: readonly { readonly size: number | string }[]): PolicyHeader {
    const policies = this.policies.map(({ name, quoted, windowSeconds }, index) => ({
      name,
      quoted,
      size: `${sized[index].size}`,
      windowSeconds,
    }));
    return new PolicyHeader(policies, this);
  }
}

/** Adds a number to each name that repeats an earlier one. The drafts allow no name twice, whatever its case. */
function withDistinctNames(policies: readonly QuotaPolicy[]): QuotaPolicy[] {
  const taken = new Set<string>();
  return policies.map((policy) => {
    let name = policy.name;
    for (let count = 2; taken.has(name.toLowerCase()); count++) name = `${policy.name}-${count}`;
    taken.add(name.toLowerCase());
    return name === policy.name ? policy : toQuotaPolicy(name, Number(policy.size), policy.windowSeconds * 1000);
  });
}

function format(draft: HeaderStyles['draft'], policies: readonly QuotaPolicy[], binding: QuotaPolicy): string {
  if (draft !== 'draft-6' && draft !== 'draft-7') {
    return policies
      .map(
        ({ quoted, size, windowSeconds }) =>
          `${quoted};q=${size};${windowSeconds === 0 ? SLOTS_UNIT : `w=${windowSeconds}`}`,
      )
      .join(', ');
  }
  // These drafts tell policies apart by size alone, so of two with one size only the binding one is listed.
  // They also require a window, so they cannot list a limit on simultaneous requests.
  const windowed = [...policies, binding].filter(({ windowSeconds }) => windowSeconds > 0);
  const bySize = new Map(windowed.map((policy) => [policy.size, policy]));
  return [...bySize.values()].map(({ size, windowSeconds }) => `${size};w=${windowSeconds}`).join(', ');
}
