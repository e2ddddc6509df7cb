import type { Row } from './harness.js';

/** A number to three significant digits. */
export const figure: (value: number) => string = new Intl.NumberFormat('en', { maximumSignificantDigits: 3 }).format;

/** True also for a row with no target. */
export function meetsTarget({ ours, peer, atLeast = -Infinity, atMost = Infinity }: Row): boolean {
  const score = peer === undefined ? ours : ours / peer.value;
  return score >= atLeast && score <= atMost;
}

export function targetOf({ atLeast, atMost }: Row): string {
  return atLeast !== undefined ? `≥ ${figure(atLeast)}` : atMost !== undefined ? `≤ ${figure(atMost)}` : '';
}

/** A row as one line: ours, the best peer's, the ratio, and whether it meets its target. */
export function formatRow(row: Row): string {
  const { work, unit, ours, peer } = row;
  const target = targetOf(row);
  return [
    `  ${work.padEnd(64)}`,
    `${figure(ours).padStart(11)} ${unit.padEnd(8)}`,
    (peer === undefined ? '' : `${(ours / peer.value).toFixed(2)}×`).padStart(8),
    (target && `${target} ${meetsTarget(row) ? 'met' : 'MISSED'}`).padEnd(16),
    peer === undefined ? '' : `${peer.name}: ${figure(peer.value)}`,
  ]
    .join(' ')
    .trimEnd();
}
