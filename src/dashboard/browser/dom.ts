/** What an element holds. A string is always text, never markup: clients write much of what the page shows. */
export type Content = Node | string;

/** An element of the page's own markup. */
export function byId<Type extends HTMLElement>(id: string): Type {
  return document.getElementById(id) as Type;
}

/** A new element. */
export function element(tag: string, className: string, ...contents: Content[]): HTMLElement {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...contents);
  return made;
}

/** A table row. Numbers are formatted, and aligned right. */
export function row(...cells: (Content | number)[]): HTMLElement {
  const toCell = (cell: Content | number): HTMLElement =>
    typeof cell === 'number' ? element('td', 'num', count(cell)) : element('td', '', cell);
  return element('tr', '', ...cells.map(toCell));
}

/** Text from a client, cut to fit, and whole in a tooltip. */
export function clipped(text: string): HTMLElement {
  return Object.assign(element('code', 'clip', text), { title: text });
}

/** A bar that is `part / whole` full. */
export function bar(tone: string, part: number, whole: number): HTMLElement {
  const fill = element('span', tone);
  fill.style.width = share(part, whole);
  return Object.assign(element('div', 'bar', fill), { title: share(part, whole) });
}

/** `1,234`. */
export function count(value: number): string {
  return value.toLocaleString('en');
}

/** `12.5%`. */
export function share(part: number, whole: number): string {
  return (whole > 0 ? part / whole : 0).toLocaleString('en', { style: 'percent', maximumFractionDigits: 1 });
}
