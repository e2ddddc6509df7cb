/** One bar: how many times as fast as the best peer. */
export interface Bar {
  label: string;
  ratio: number;
}

const [WIDTH, LABELS, ROW, TOP] = [760, 330, 26, 34];

/** A bar chart in SVG, legible on light and dark pages. Labels are not escaped, so they must hold no markup. */
export function chart(bars: readonly Bar[]): string {
  const most = Math.ceil(Math.max(...bars.map(({ ratio }) => ratio)));
  const x = (ratio: number): number => Math.round(LABELS + (ratio / most) * (WIDTH - LABELS - 50));
  const height = TOP + bars.length * ROW + 10;
  const rows = bars.map(({ label, ratio }, index) => {
    const y = TOP + index * ROW;
    return `<text x="${LABELS - 10}" y="${y + 14}" text-anchor="end">${label}</text>
<rect x="${LABELS}" y="${y + 1}" width="${x(ratio) - LABELS}" height="18" rx="2" class="${ratio < 1 ? 'behind' : 'ahead'}"/>
<text x="${Math.max(x(ratio), x(1)) + 6}" y="${y + 14}">${ratio.toFixed(ratio < 1 ? 2 : 1)}×</text>`;
  });
  return `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${WIDTH} ${height}" width="${WIDTH}" role="img">
<title>Headgate's speed over the best peer's</title>
<style>
text { font: 13px system-ui, sans-serif; fill: #1f2328 } line { stroke: #1f2328; stroke-dasharray: 3 3 }
.page { fill: #fff } .ahead { fill: #2f7ed8 } .behind { fill: #d9822b }
@media (prefers-color-scheme: dark) { text { fill: #e6edf3 } line { stroke: #e6edf3 } .page { fill: #0d1117 } }
</style>
<rect class="page" width="${WIDTH}" height="${height}" rx="6"/>
${rows.join('\n')}
<line x1="${x(1)}" x2="${x(1)}" y1="${TOP - 8}" y2="${height - 8}"/>
<text x="${x(1)}" y="${TOP - 14}" text-anchor="middle">the best peer</text>
</svg>
`;
}
