import type { RankingRow } from '../ranking.js';
import type { Report } from './report.js';

/** A part of a whole, shown as a percentage. */
export interface Share {
  part: number;
  whole: number;
}

/** Text that came from a log. */
export interface Logged {
  logged: string;
}

/** What a table can hold. */
export type Cell = string | number | Share | Logged;

/** A section of the report, for the terminal or the page to lay out. */
export interface ReportTable {
  title: string;
  caption: string;
  heads: string[];
  rows: Cell[][];
}

/** The report's tables, without those that have no rows. */
export function tablesOf(report: Report): ReportTable[] {
  const shadows = report.shadowRefused > 0;
  return [
    rulesTable(report),
    usageTable(report),
    rankingTable('Endpoint', report.endpoints, shadows),
    rankingTable('Client', report.clients, shadows),
  ].filter(({ rows }) => rows.length > 0);
}

function rulesTable({ rules, shadowRefused }: Report): ReportTable {
  const shadows = ` A shadow rule refuses nothing: its row counts what it would have refused, even where another rule did refuse. Shadow rules would have refused ${formatCell(shadowRefused)} of the allowed requests.`;
  return {
    title: 'Rules',
    caption: `A request that several rules refuse counts for each.${rules.some(({ shadow }) => shadow) ? shadows : ''}`,
    heads: ['Rule', 'Requests', 'Refused', 'Share'],
    rows: rules.map(({ name, shadow, requests, refused }) => [
      shadow ? `${name} (shadow)` : name,
      requests,
      refused,
      { part: refused, whole: requests },
    ]),
  };
}

function usageTable({ rules }: Report): ReportTable {
  return {
    title: 'Peak usage',
    caption: 'How large each limit must be to admit half, 90%, 99% and all of its requests.',
    heads: ['Rule', 'Limit', '50%', '90%', '99%', 'Peak', 'Peak by', 'Peak at (UTC)'],
    rows: rules.flatMap(({ name, usage }) =>
      usage.map(({ limit, tier, p50, p90, p99, peak, peakClient, peakAt }) => [
        tier === undefined ? name : `${name}, tier ${tier}`,
        limit,
        ...[p50, p90, p99, peak],
        { logged: peakClient },
        formatTime(peakAt),
      ]),
    ),
  };
}

function rankingTable(subject: string, rows: readonly RankingRow[], shadows: boolean): ReportTable {
  return {
    title: `${subject}s`,
    caption: 'The most refused, then the busiest.',
    heads: [subject, 'Requests', ...(shadows ? ['In shadow'] : []), 'Refused', 'Share'],
    rows: rows.map(({ name, requests, refused, shadowRefused }) => [
      { logged: name },
      requests,
      ...(shadows ? [shadowRefused] : []),
      refused,
      { part: refused, whole: requests },
    ]),
  };
}

/** A cell as text. */
export function formatCell(cell: Cell): string {
  if (typeof cell === 'string') return cell;
  if (typeof cell === 'number') return cell.toLocaleString('en');
  return 'logged' in cell ? cell.logged : formatShare(cell);
}

/** Whether a cell is aligned right. */
export function isFigure(cell: Cell): boolean {
  return typeof cell === 'number' || (typeof cell === 'object' && 'part' in cell);
}

/** `12.5%`. Only none shows as `0%`, and only all as `100%`. */
export function formatShare({ part, whole }: Share): string {
  if (part === 0 || part === whole) return part === 0 ? '0%' : '100%';
  const percent = (100 * part) / whole;
  return percent < 0.1 ? '<0.1%' : `${Math.min(percent, 99.9).toFixed(1)}%`;
}

/** `2025-01-29 10:00:13`, from ISO 8601. */
export function formatTime(iso: string): string {
  return iso.slice(0, 19).replace('T', ' ');
}

/** When the logs begin and end. */
export function formatPeriod({ from, to }: Report): string {
  return `${formatTime(from)} to ${formatTime(to)} UTC`;
}
