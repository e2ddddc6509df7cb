/** What became of a request. `shadowRefused` is allowed, though a shadow rule would have refused it. */
export type Fate = 'allowed' | 'refused' | 'shadowRefused';

/** What became of some requests. */
export interface RequestCounts {
  requests: number;
  refused: number;
  /** Those allowed that a shadow rule would have refused. */
  shadowRefused: number;
}

/** Counts of nothing. */
export function noCounts(): RequestCounts {
  return { requests: 0, refused: 0, shadowRefused: 0 };
}

/** Counts one more request. */
export function count(counts: RequestCounts, fate: Fate): void {
  counts.requests++;
  if (fate === 'refused') counts.refused++;
  else if (fate === 'shadowRefused') counts.shadowRefused++;
}
