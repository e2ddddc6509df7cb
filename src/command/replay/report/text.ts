import { printable } from '../../terminal.js';
import type { Report } from './report.js';
import { type Cell, formatCell, formatPeriod, formatShare, isFigure, type ReportTable, tablesOf } from './tables.js';

const WIDEST_LOGGED = 60;

/** The report as lines for a terminal. */
export function textReport(report: Report): string[] {
  const { requests, allowed, refused, shadowRefused, skipped } = report;
  const withShare = (part: number): string => `${formatCell(part)} (${formatShare({ part, whole: requests })})`;
  return [
    `Requests  ${formatCell(requests)}, from ${formatPeriod(report)}`,
    `Allowed   ${withShare(allowed)}${shadowRefused > 0 ? `, of which shadow rules would have refused ${formatCell(shadowRefused)}` : ''}`,
    `Refused   ${withShare(refused)}`,
    `Skipped   ${formatCell(skipped)}`,
    ...tablesOf(report).flatMap((table) => ['', `${table.title}. ${table.caption}`, ...layOut(table)]),
    ...report.notes.flatMap((note, index) => [...(index === 0 ? [''] : []), `Note: ${note}`]),
  ];
}

function layOut({ heads, rows }: ReportTable): string[] {
  const lines = [heads, ...rows.map((row) => row.map(toText))];
  const widths = heads.map((_, column) => lines.reduce((widest, line) => Math.max(widest, line[column].length), 0));
  const pad = (text: string, column: number): string =>
    isFigure(rows[0][column]) ? text.padStart(widths[column]) : text.padEnd(widths[column]);
  return lines.map((line) => `  ${line.map(pad).join('  ')}`.trimEnd());
}

function toText(cell: Cell): string {
  const text = printable(formatCell(cell));
  return typeof cell === 'object' && text.length > WIDEST_LOGGED ? `${text.slice(0, WIDEST_LOGGED - 1)}…` : text;
}
