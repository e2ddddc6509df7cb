// Draws docs/images/algorithms.svg by sending the same requests through each of the built algorithms.
// Usage: npm run build && node scripts/draw-algorithms.js > docs/images/algorithms.svg
import { createLimiter, fixedWindow, memoryStore, slidingWindow, slidingWindowCounter, tokenBucket } from 'headgate';

const LIMIT = 10;
const WINDOW_SECONDS = 10;
const size = { limit: LIMIT, window: `${WINDOW_SECONDS}s` };
const ROWS = [
  ['slidingWindow', slidingWindow(size)],
  ['slidingWindowCounter', slidingWindowCounter(size)],
  ['fixedWindow', fixedWindow(size)],
  ['tokenBucket', tokenBucket({ capacity: LIMIT, refill: `${LIMIT}/${size.window}` })],
];

/** The requests in each second: a burst across a window's boundary, a pause, then twice the limit's pace. */
const TRAFFIC = [...Array(8).fill(0), 5, 5, 5, 5, ...Array(4).fill(0), ...Array(24).fill(2)];

const [LEFT, TOP, COLUMN, ROW, DOT] = [28, 72, 18, 108, 13];
const RIGHT = LEFT + TRAFFIC.length * COLUMN;
const BOTTOM = TOP + ROWS.length * ROW;
const [WIDTH, HEIGHT] = [RIGHT + LEFT, BOTTOM + 36];

// The picture has a ground of its own, so that it can be read on a page of either colour.
const STYLE = `
  svg { --ground: #fff; --ink: #1f2328; --faint: #59636e; --rule: #d1d9e0; --admitted: #0969da; --refused: #bc4c00 }
  @media (prefers-color-scheme: dark) {
    svg { --ground: #0d1117; --ink: #f0f6fc; --faint: #9198a1; --rule: #3d444d; --admitted: #58a6ff; --refused: #f0883e }
  }
  rect { fill: var(--ground) }
  line { stroke: var(--rule) }
  text { font: 14px system-ui, sans-serif; fill: var(--faint) }
  .strong { font-weight: 600; fill: var(--ink) }
  .admitted { fill: var(--admitted) }
  .refused { stroke: var(--refused); stroke-width: 1.5 }
`;

/** Each request's time, its place in its second's column, and the verdict of `limit`. */
function run(limit) {
  let now = 0;
  const limiter = createLimiter({ name: 'picture', limit, store: memoryStore({ clock: () => now }) });
  return TRAFFIC.flatMap((count, second) =>
    Array.from({ length: count }, (_, place) => {
      now = (second + place / count) * 1000;
      return { at: now, second, place, allowed: limiter.consumeSync('client').allowed };
    }),
  );
}

function mostInOneWindow(requests) {
  const times = requests.filter(({ allowed }) => allowed).map(({ at }) => at);
  return Math.max(...times.map((from) => times.filter((at) => at >= from && at < from + WINDOW_SECONDS * 1000).length));
}

const text = (x, y, words, more = '') => `<text x="${x}" y="${y}"${more && ` ${more}`}>${words}</text>`;
const line = (x1, y1, x2, y2) => `<line x1="${x1}" y1="${y1}" x2="${x2}" y2="${y2}"/>`;
const mark = (x, y, allowed) =>
  allowed
    ? `<circle class="admitted" cx="${x}" cy="${y}" r="5"/>`
    : `<path class="refused" d="M${x - 3} ${y - 3}l6 6m0-6l-6 6"/>`;

const boundaries = Array.from({ length: TRAFFIC.length / WINDOW_SECONDS + 1 }, (_, index) => index * WINDOW_SECONDS);
const xOf = (second) => LEFT + second * COLUMN;

function drawRow([name, limit], index) {
  const requests = run(limit);
  const top = TOP + index * ROW;
  const floor = top + ROW - 6;
  const most = `most admitted in any ${WINDOW_SECONDS} s: <tspan class="strong">${mostInOneWindow(requests)}</tspan>`;
  return [
    text(LEFT, top + 22, name, 'class="strong"'),
    text(RIGHT, top + 22, most, 'text-anchor="end"'),
    line(LEFT, floor, RIGHT, floor),
    ...boundaries.map((second) => line(xOf(second), top + 32, xOf(second), floor)),
    ...requests.map(({ second, place, allowed }) => mark(xOf(second + 0.5), floor - 9 - place * DOT, allowed)),
  ];
}

const title = `The same requests under a limit of ${LIMIT} per ${WINDOW_SECONDS} seconds`;
const picture = [
  `<svg xmlns="http://www.w3.org/2000/svg" width="${WIDTH}" height="${HEIGHT}" viewBox="0 0 ${WIDTH} ${HEIGHT}" role="img">`,
  `<title>${title}</title>`,
  `<style>${STYLE}</style>`,
  `<rect width="${WIDTH}" height="${HEIGHT}" rx="8"/>`,
  text(LEFT, 32, title, 'class="strong"'),
  text(LEFT, 54, 'A burst across a boundary, a pause, then twice the allowed pace'),
  mark(RIGHT - 170, 27, true),
  text(RIGHT - 159, 32, 'admitted'),
  mark(RIGHT - 64, 27, false),
  text(RIGHT - 54, 32, 'refused'),
  ...ROWS.flatMap(drawRow),
  ...boundaries.map((second) => text(xOf(second), BOTTOM + 16, `${second} s`, 'text-anchor="middle"')),
  '</svg>',
];
console.log(picture.join('\n'));
