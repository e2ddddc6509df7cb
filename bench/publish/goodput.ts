import type { Table } from './table.js';

const [PANEL_WIDTH, PANEL_HEIGHT, LEFT, TOP] = [245, 190, 45, 45];
const [PLOT_WIDTH, PLOT_HEIGHT] = [PANEL_WIDTH - 45, PANEL_HEIGHT - 70];
const [COLUMNS, MOST_LOAD, MOST_PERCENT] = [3, 5, 110];
const COLOURS = ['#2f7ed8', '#8b949e', '#d9822b', '#2da44e', '#bf3989'];

/** A line of the grid: a load, as a multiple of capacity, and each shedder's goodput at it. */
type Step = [load: number, percents: string[]];

/** One panel for each framework and handler, with a line for each shedder. `grid` is the overload suite's. */
export function goodputChart(grid: Table): string {
  const panels = new Map<string, Step[]>();
  for (const [work, ...percents] of grid.lines) {
    const [, title, load] = /^(.*), ([\d.]+)× capacity, goodput$/.exec(work) ?? [];
    if (title !== undefined) panels.set(title, [...(panels.get(title) ?? []), [Number(load), percents]]);
  }
  const shedders = grid.head.slice(1);
  const width = COLUMNS * PANEL_WIDTH + 25;
  const height = TOP + Math.ceil(panels.size / COLUMNS) * PANEL_HEIGHT + 20;
  const legend = shedders.map((name, at) => `<tspan dx="14" style="fill:${COLOURS[at]}">● ${name}</tspan>`);
  return `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${width} ${height}" width="${width}" role="img">
<title>Requests answered within a second, as the load rises</title>
<style>
text { font: 12px system-ui, sans-serif; fill: #1f2328 } line { stroke: #8b949e55 } polyline { fill: none } .page { fill: #fff }
@media (prefers-color-scheme: dark) { text { fill: #e6edf3 } .page { fill: #0d1117 } }
</style>
<rect class="page" width="${width}" height="${height}" rx="6"/>
<text x="${width / 2}" y="24" text-anchor="middle">${legend.join('')}</text>
${[...panels].map(([title, steps], at) => panel(title, steps, shedders.length, at)).join('\n')}
<text x="${width / 2}" y="${height - 14}" text-anchor="middle">Answered within a second (% of capacity), by load (times capacity)</text>
</svg>
`;
}

function panel(title: string, steps: readonly Step[], shedders: number, place: number): string {
  const x = (load: number): number => Math.round((load / MOST_LOAD) * PLOT_WIDTH);
  const y = (percent: number): number => Math.round(PLOT_HEIGHT * (1 - percent / MOST_PERCENT));
  const rules = [0, 50, 100].map(
    (percent) =>
      `<line x2="${PLOT_WIDTH}" y1="${y(percent)}" y2="${y(percent)}"/><text x="-6" y="${y(percent) + 4}" text-anchor="end">${percent}</text>`,
  );
  const loads = steps.map(
    ([load]) => `<text x="${x(load)}" y="${PLOT_HEIGHT + 16}" text-anchor="middle">${load}×</text>`,
  );
  const lines = Array.from({ length: shedders }, (_, at) => {
    const points = steps.flatMap(([load, percents]) =>
      percents[at] ? [`${x(load)},${y(Number.parseFloat(percents[at]))}`] : [],
    );
    return `<polyline points="${points.join(' ')}" stroke="${COLOURS[at]}" stroke-width="${at === 0 ? 3 : 1.5}"/>`;
  });
  const [left, top] = [LEFT + (place % COLUMNS) * PANEL_WIDTH, TOP + 20 + Math.floor(place / COLUMNS) * PANEL_HEIGHT];
  return `<g transform="translate(${left} ${top})"><text y="-6">${title}</text>
${[...rules, ...loads, ...lines.reverse()].join('\n')}</g>`;
}
