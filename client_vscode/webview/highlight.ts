/** Syntax colouring. The highlighter returns a tree and not HTML, so the code stays text. */

import type { RootContent } from "hast";
import { common, createLowlight } from "lowlight";

import { element, type Child } from "./dom";

/** A block is coloured again for each streamed batch, which is too slow for a longer one. */
const MAX_CHARACTERS = 20_000;

const lowlight = createLowlight(common);

export function highlighted(code: string, language: string): Child[] {
  if (code.length > MAX_CHARACTERS || !lowlight.registered(language)) return [code];
  return lowlight.highlight(language, code).children.map(toNode);
}

function toNode(node: RootContent): Child {
  if (node.type !== "element") return node.type === "text" && node.value;
  const classes = node.properties["className"] as string[];
  return element("span", classes.join(" "), ...node.children.map(toNode));
}
