import uPlot from 'uplot';

/** One line of a chart. */
export interface ChartLine {
  label: string;
  /** A CSS variable that holds a six-digit hexadecimal colour, such as `--allowed`. */
  color: string;
}

const HEIGHT = 240;
const FONT = '12px system-ui, sans-serif';
const WHOLE_STEPS = [0, 1, 2, 3, 4, 5, 6, 7, 8, 9].flatMap((power) => [1, 2, 5].map((step) => step * 10 ** power));
const compact = new Intl.NumberFormat('en', { notation: 'compact' });

/** Puts a chart of counts over time in `element`. Returns the function that draws `[epochSeconds, ...lines]`. */
export function timeChart(
  element: HTMLElement,
  lines: readonly ChartLine[],
  { utc = false } = {},
): (columns: uPlot.AlignedData) => void {
  const paint = (variable: string, alpha = ''): (() => string) => {
    return () => getComputedStyle(element).getPropertyValue(variable).trim() + alpha;
  };
  const axis = { stroke: paint('--muted'), font: FONT, ticks: { show: false } };
  const size = (): { width: number; height: number } => ({ width: element.clientWidth, height: HEIGHT });
  const options: uPlot.Options = {
    ...size(),
    tzDate: utc ? (seconds) => uPlot.tzDate(new Date(seconds * 1000), 'Etc/UTC') : undefined,
    cursor: { y: false, drag: { x: false } },
    scales: { y: { range: (_chart, _least, most) => [0, Math.max(most * 1.1, 5)] } },
    axes: [
      { ...axis, grid: { show: false }, space: 80 },
      {
        ...axis,
        grid: { stroke: paint('--line'), width: 1 },
        incrs: WHOLE_STEPS,
        values: (_chart, ticks) => ticks.map(compact.format),
      },
    ],
    series: [
      { value: '{YYYY}-{MM}-{DD} {HH}:{mm}:{ss}' },
      ...lines.map(({ label, color }) => ({ label, stroke: paint(color), fill: paint(color, '22'), width: 1.5 })),
    ],
  };
  const chart = new uPlot(options, [[], ...lines.map(() => [])], element);
  new ResizeObserver(() => chart.setSize(size())).observe(element);
  matchMedia('(prefers-color-scheme: dark)').addEventListener('change', () => chart.redraw());
  return (columns) => chart.setData(columns);
}
