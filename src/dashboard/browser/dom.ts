/** What an element holds. A string is always text, never markup: clients write much of what the page shows. */
export type Content = Node | string | false | undefined;

/** An element of the page's own markup. */
export function byId<Type extends HTMLElement>(id: string): Type {
  return document.getElementById(id) as Type;
}

/** A new element. */
export function element(tag: string, className: string, ...contents: Content[]): HTMLElement {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...contents.filter((content) => content !== false && content !== undefined));
  return made;
}

/** Gives an element new contents. It keeps the nodes that it can, so that focus, clicks and selections survive. */
export function render(parent: Element, ...contents: Content[]): void {
  update(parent, element('div', '', ...contents));
}

function update(shown: Node, wanted: Node): void {
  const children = [...wanted.childNodes];
  children.forEach((child, index) => {
    const old = shown.childNodes[index];
    if (old === undefined) shown.appendChild(child);
    else if (old.cloneNode().isEqualNode(child.cloneNode())) update(old, child);
    else old.replaceWith(child);
  });
  while (shown.childNodes.length > children.length) shown.lastChild?.remove();
}

/**
 * A button that `main.ts` acts on. `label` is its name for screen readers. What it does is written in its attributes,
 * so `render` replaces it if that changes, and a click never reaches another client than the one shown.
 */
export function button(text: string, label: string, intent: object): HTMLElement {
  const made = Object.assign(element('button', '', text), { ariaLabel: label });
  made.dataset.intent = JSON.stringify(intent);
  return made;
}

/** Text from a client, cut to fit, and whole in a tooltip. */
export function clipped(text: string, className = ''): HTMLElement {
  return Object.assign(element('code', `clip ${className}`, text), { title: text });
}

/** A client as events show it, for people. */
export function clientName(client: string): string {
  if (client.startsWith('id:')) return client.slice('id:'.length);
  return client.startsWith('key:') ? `Hidden key ${client.slice('key:'.length, 12)}` : client;
}

/** A coloured label. */
export function badge(tone: string, text: string): HTMLElement {
  return element('span', `badge ${tone}`, text);
}

/** A message that stands out, with further sentences below it. */
export function notice(tone: string, headline: string, ...sentences: string[]): HTMLElement {
  const rest = sentences.map((sentence) => element('p', '', sentence));
  return element('div', `notice ${tone}`, element('strong', '', headline), ...rest);
}

/** A bar that is `part / whole` full. */
export function bar(tone: string, part: number, whole: number): HTMLElement {
  const fill = element('span', tone);
  fill.style.width = share(Math.min(part, whole), whole);
  return element('div', 'bar', fill);
}

/** `1,234`. */
export function count(value: number): string {
  return value.toLocaleString('en');
}

/** `12.5%`. */
export function share(part: number, whole: number): string {
  return (whole > 0 ? part / whole : 0).toLocaleString('en', { style: 'percent', maximumFractionDigits: 1 });
}
