import type { Row } from './harness.js';

const figure = new Intl.NumberFormat('en', { maximumSignificantDigits: 3 }).format;

/** A row as one line: ours, the best peer's, the ratio, and whether it meets its target. */
export function formatRow({ work, unit, ours, peer, atLeast, atMost }: Row): string {
  const score = peer === undefined ? ours : ours / peer.value;
  const met = score >= (atLeast ?? -Infinity) && score <= (atMost ?? Infinity);
  const target = atLeast !== undefined ? `≥ ${figure(atLeast)}` : atMost !== undefined ? `≤ ${figure(atMost)}` : '';
  return [
    `  ${work.padEnd(64)}`,
    `${figure(ours).padStart(11)} ${unit.padEnd(8)}`,
    (peer === undefined ? '' : `${score.toFixed(2)}×`).padStart(8),
    (target && `${target} ${met ? 'met' : 'MISSED'}`).padEnd(16),
    peer === undefined ? '' : `${peer.name}: ${figure(peer.value)}`,
  ]
    .join(' ')
    .trimEnd();
}
