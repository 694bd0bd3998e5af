/** Building elements. A string always becomes a text node, so nothing in this page is ever parsed as HTML. */

export type Child = Node | string | false | undefined;

export function element<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  className = "",
  ...children: Child[]
): HTMLElementTagNameMap[Tag] {
  const node = document.createElement(tag);
  if (className) node.className = className;
  fill(node, ...children);
  return node;
}

export function fill(node: Element, ...children: Child[]): void {
  node.replaceChildren(...children.filter((child): child is Node | string => Boolean(child)));
}

const drawnFrom = new WeakMap<Element, string>();

/** Fills a node again only if its data has changed, so that its children keep the focus and the pointer. */
export function refill(node: Element, data: unknown, build: () => Child[]): void {
  const key = JSON.stringify([data]);
  if (drawnFrom.get(node) === key) return;
  drawnFrom.set(node, key);
  fill(node, ...build());
}

/** A double click counts once, also where the first click has put another button under the pointer. */
export function button(className: string, onClick: () => void, ...children: Child[]): HTMLButtonElement {
  const node = element("button", className, ...children);
  node.addEventListener("click", ({ detail }) => detail <= 1 && onClick());
  return node;
}

/** Names a control that shows only an icon. */
export function labelled<Control extends HTMLElement>(control: Control, label: string): Control {
  control.title = control.ariaLabel = label;
  return control;
}

export function image(mediaType: string, data: string): HTMLImageElement {
  const node = element("img", "image");
  node.src = `data:${mediaType};base64,${data}`;
  node.alt = "Image";
  return node;
}
