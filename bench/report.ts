import type { Row } from './harness.js';

/** What a run measured of one suite. `--json` saves a list of these. */
export interface SuiteRun {
  suite: string;
  /** Whether every case of the suite ran, and none failed. */
  whole: boolean;
  rows: Row[];
}

/** A number to three significant digits. */
export const figure: (value: number) => string = new Intl.NumberFormat('en', { maximumSignificantDigits: 3 }).format;

/** True also for a row with no target. */
export function meetsTarget({ ours, peer, atLeast = -Infinity, atMost = Infinity }: Row): boolean {
  const score = peer === undefined ? ours : ours / peer.value;
  return score >= atLeast && score <= atMost;
}

/** Our figure divided by the peer's, as `1.62×`. Empty for a row with no peer. */
export function ratioText({ ours, peer }: Row): string {
  return peer === undefined ? '' : `${(ours / peer.value).toFixed(2)}×`;
}

function targetOf({ atLeast, atMost }: Row): string {
  return atLeast !== undefined ? `≥ ${figure(atLeast)}` : atMost !== undefined ? `≤ ${figure(atMost)}` : '';
}

/** A row as one line: ours, the best peer's, the ratio, and whether it meets its target. */
export function formatRow(row: Row): string {
  const { work, unit, ours, peer } = row;
  const target = targetOf(row);
  return [
    `  ${work.padEnd(64)}`,
    `${figure(ours).padStart(11)} ${unit.padEnd(8)}`,
    ratioText(row).padStart(8),
    (target && `${target} ${meetsTarget(row) ? 'met' : 'MISSED'}`).padEnd(16),
    peer === undefined ? '' : `${peer.name}: ${figure(peer.value)}`,
  ]
    .join(' ')
    .trimEnd();
}
