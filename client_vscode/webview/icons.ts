/** Line icons on a grid of 16. */

const CIRCLE = "M8 2a6 6 0 1 0 0 12A6 6 0 0 0 8 2z";

const PATHS = {
  active: `${CIRCLE}M8 6.5a1.5 1.5 0 1 0 0 3 1.5 1.5 0 0 0 0-3zM8 7.5v1`,
  bookmark: "M4 2.5h8v11l-4-3-4 3z",
  branch: "M3.5 2.5v5a3 3 0 0 0 3 3H13M10.5 8l2.5 2.5-2.5 2.5",
  check: "M3 8.5l3.5 3.5L13 4.5",
  chevron: "M6 4l4 4-4 4",
  circle: CIRCLE,
  clock: `${CIRCLE}M8 4.5V8l2.5 1.5`,
  close: "M4 4l8 8M12 4l-8 8",
  copy: "M5.5 5.5h8v8h-8zM3.5 10.5h-1v-8h8v1",
  denied: `${CIRCLE}M3.8 3.8l8.4 8.4`,
  down: "M8 3v10M4 9l4 4 4-4",
  error: `${CIRCLE}M6 6l4 4M10 6l-4 4`,
  file: "M3.5 1.5h6l3 3v10h-9zM9.5 1.5v3h3",
  fold: "M2.5 8h11M8 1.5v4M6 3.5l2 2 2-2M8 14.5v-4M6 12.5l2-2 2 2",
  globe: `${CIRCLE}M2 8h12M8 2c-3 3-3 9 0 12 3-3 3-9 0-12`,
  info: `${CIRCLE}M8 7.5V11M8 5v.2`,
  list: "M6 4h7.5M6 8h7.5M6 12h7.5M2.5 4h.5M2.5 8h.5M2.5 12h.5",
  passed: `${CIRCLE}M5.5 8.2l1.8 1.8 3.2-3.8`,
  pencil: "M2.5 13.5l.7-3.2 8-8 2.5 2.5-8 8zM9.5 4l2.5 2.5",
  play: "M5 3l8 5-8 5z",
  question: `${CIRCLE}M6.2 6.5a1.8 1.8 0 1 1 2.7 1.5c-.6.4-.9.7-.9 1.3M8 11.3v.2`,
  rewind: "M5.5 2.5l-3 3 3 3M2.5 5.5h7a4 4 0 0 1 0 8H6",
  search: "M7 2.5a4.5 4.5 0 1 0 0 9 4.5 4.5 0 0 0 0-9zM10.3 10.3L14 14",
  shield: "M8 1.5l5.5 2v4c0 3.5-2.5 6-5.5 7-3-1-5.5-3.5-5.5-7v-4z",
  spinner: "M14 8a6 6 0 1 1-6-6",
  stop: "M4.5 4.5h7v7h-7z",
  stopped: `${CIRCLE}M5.8 5.8h4.4v4.4H5.8z`,
  terminal: "M1.5 2.5h13v11h-13zM4.5 6l2 2-2 2M8.5 10.5h3",
  thought: "M6 12h4M6.5 14.5h3M6 10c0-1.5-2-2-2-4.5a4 4 0 0 1 8 0C12 8 10 8.5 10 10z",
  tool: "M8 1.5l5.5 3.2v6.6L8 14.5l-5.5-3.2V4.7zM2.5 4.7L8 8l5.5-3.3M8 8v6.5",
  trash: "M2.5 4h11M6 4V2h4v2M4 4l.5 10h7L12 4",
  up: "M8 13V3M4 7l4-4 4 4",
  warning: "M8 2l6.5 11.5h-13zM8 6.5v3.3M8 11.6v.2",
};

export type IconName = keyof typeof PATHS;

export function icon(name: IconName): SVGElement {
  const namespace = "http://www.w3.org/2000/svg";
  const svg = document.createElementNS(namespace, "svg");
  svg.setAttribute("viewBox", "0 0 16 16");
  svg.setAttribute("class", `icon icon-${name}`);
  svg.ariaHidden = "true";
  svg.appendChild(document.createElementNS(namespace, "path")).setAttribute("d", PATHS[name]);
  return svg;
}
