import { createHash } from 'node:crypto';
import { basename } from 'node:path';
import { CHART_SCRIPT, STYLES } from '../../../dashboard/assets.js';
import { describeDuration } from '../../../policy/describe.js';
import { printable } from '../../terminal.js';
import { noCounts } from '../counts.js';
import type { Step } from '../timeline.js';
import type { Report } from './report.js';
import { type Cell, formatCell, formatPeriod, formatShare, isFigure, type ReportTable, tablesOf } from './tables.js';

const OWN_STYLES = `
.card > table { min-width: 0 }
td.num { width: 9% }
td.num + td:not(.num), th.num + th:not(.num) { padding-left: 16px }
.clip { max-width: min(80ch, 38vw) }
.share { display: flex; align-items: center; justify-content: end; gap: 10px }
.share > span { width: 6ch }
.notes ul { margin: 8px 0 0; padding-left: 18px; overflow-wrap: anywhere }
/* On a narrow screen each row becomes a block: its name, and under it each cell with its column's heading. */
@media (max-width: 860px) {
  .card > table, .card > table > tbody { display: block }
  .card > table > thead, .bar { display: none }
  .card > table tr { display: flex; flex-wrap: wrap; gap: 6px 20px; padding: 10px 0; border-top: 1px solid var(--line) }
  .card > table tr > td:nth-child(n) { width: auto; min-width: 0; padding: 0; border: 0; text-align: left; overflow-wrap: anywhere }
  .card > table tr > td:first-child { flex-basis: 100%; font-weight: 600 }
  .card > table td + td::before { content: attr(data-head); display: block; color: var(--muted); font-size: 12px }
  .clip { max-width: 100% }
  .top > * { min-width: 0; overflow-wrap: anywhere; white-space: normal }
}`;

const MAX_LOGS_NAMED = 3;
/** The chart shows at least this many steps. Around a single point it would draw an axis of years. */
const MIN_STEPS_DRAWN = 11;

/** The report as one page that loads nothing else. */
export function htmlReport(report: Report, policyFile: string): string {
  const script = `${CHART_SCRIPT}\n${chartCall(report)}`;
  const scriptHash = createHash('sha256').update(script).digest('base64');
  return `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; script-src 'sha256-${scriptHash}'">
<title>Headgate replay of ${text(basename(policyFile))}</title>
<style>${STYLES}${OWN_STYLES}</style>
<header class="top">
<h1>Headgate replay</h1>
<p class="muted">${text(basename(policyFile))} on ${text(logNames(report.logs))}</p>
<span class="badge muted">${formatPeriod(report)}</span>
</header>
<main>
${tiles(report)}
${notes(report)}
<section class="card">
<h2>Requests over time</h2>
<p>In steps of ${describeDuration(report.timeline.stepMs)}, UTC.</p>
<div id="chart"></div>
</section>
${tablesOf(report).map(card).join('\n')}
</main>
<script>${script}</script>
</html>
`;
}

/** Escapes a value, so that it stays text in an element or a quoted attribute. */
function text(value: string): string {
  return printable(value).replace(/[&<>"']/g, (character) => `&#${character.charCodeAt(0)};`);
}

function logNames(logs: readonly string[]): string {
  return logs.length > MAX_LOGS_NAMED ? `${logs.length} logs` : logs.map((log) => basename(log)).join(', ');
}

function tiles({ requests, allowed, refused, shadowRefused, skipped }: Report): string {
  const tile = (label: string, value: number, tone = ''): string => {
    const share = tone === '' ? '' : `, ${text(formatShare({ part: value, whole: requests }))}`;
    return `<div class="tile">${label}${share}<strong class="${tone}">${formatCell(value)}</strong></div>`;
  };
  const all = [
    tile('Requests', requests),
    tile('Allowed', allowed, 'allowed'),
    tile('Refused', refused, 'refused'),
    shadowRefused > 0 ? tile('Allowed, but refused in shadow', shadowRefused, 'shadow') : '',
    tile('Lines skipped', skipped),
  ];
  return `<div class="tiles">${all.join('')}</div>`;
}

function notes(report: Report): string {
  const items = report.notes.map((note) => `<li>${text(note)}</li>`).join('');
  return items && `<section class="card notes"><h2>Notes</h2><ul>${items}</ul></section>`;
}

function card({ title, caption, heads, rows }: ReportTable): string {
  const align = (column: number): string => (isFigure(rows[0][column]) ? ' class="num"' : '');
  const head = heads.map((name, column) => `<th${align(column)}>${name}</th>`).join('');
  const body = rows.map((row) =>
    row.map((cell, column) => `<td${align(column)} data-head="${heads[column]}">${content(cell)}</td>`).join(''),
  );
  return `<section class="card">
<h2>${title}</h2>
<p>${caption}</p>
<table><thead><tr>${head}</tr></thead><tbody>
<tr>${body.join('</tr>\n<tr>')}</tr>
</tbody></table>
</section>`;
}

function content(cell: Cell): string {
  const shown = text(formatCell(cell));
  if (typeof cell !== 'object') return shown;
  if ('logged' in cell) return `<code class="clip" title="${shown}">${shown}</code>`;
  const percent = ((100 * cell.part) / (cell.whole || 1)).toFixed(1);
  return `<div class="share"><div class="bar"><span class="refused" style="width:${percent}%"></span></div><span>${shown}</span></div>`;
}

/** Only numbers reach the script, so no log can put text in it. */
function chartCall({ timeline, shadowRefused }: Report): string {
  const steps = padded(timeline);
  const lines = [
    { label: 'Allowed', color: '--allowed', values: steps.map((step) => step.requests - step.refused) },
    { label: 'Refused', color: '--refused', values: steps.map((step) => step.refused) },
    { label: 'Allowed, but refused in shadow', color: '--shadow', values: steps.map((step) => step.shadowRefused) },
  ].slice(0, shadowRefused > 0 ? 3 : 2);
  const columns = [steps.map((step) => Date.parse(step.from) / 1000), ...lines.map(({ values }) => values)];
  const styles = lines.map(({ label, color }) => ({ label, color }));
  return `headgate.timeChart(document.getElementById('chart'), ${JSON.stringify(styles)}, { utc: true })(${JSON.stringify(columns)});`;
}

/** The steps of a short log, with empty steps before and after them. */
function padded({ steps, stepMs }: Report['timeline']): Step[] {
  const margin = Math.max(0, Math.ceil((MIN_STEPS_DRAWN - steps.length) / 2));
  const start = Date.parse(steps[0].from) - margin * stepMs;
  return Array.from(
    { length: steps.length + 2 * margin },
    (_, index) => steps[index - margin] ?? { from: new Date(start + index * stepMs).toISOString(), ...noCounts() },
  );
}
