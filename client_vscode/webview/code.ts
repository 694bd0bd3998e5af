/** Preformatted text: code, a diff, or a command's output. */

import { element } from "./dom";

const LINE_KINDS: Record<string, string> = { "+": "added", "-": "removed", "@": "quiet" };
const MAX_DIFF_LINES = 400;

export function preformatted(...children: (Node | string)[]): HTMLPreElement {
  return element("pre", "", ...children);
}

export function codeBlock(code: string, language: string | undefined): HTMLPreElement {
  return language === "diff" ? diffBlock(code) : preformatted(code);
}

export function diffBlock(diff: string): HTMLPreElement {
  const lines = diff.replace(/\n$/, "").split(/\r?\n/);
  const rows = lines
    .slice(0, MAX_DIFF_LINES)
    .map((line) => element("div", LINE_KINDS[line.charAt(0)], line || " "));
  if (lines.length > rows.length)
    rows.push(element("div", "quiet", `… and ${lines.length - rows.length} more lines`));
  return preformatted(element("div", "diff", ...rows));
}

export function prefixLines(sign: "+" | "-", text: string): string {
  return text && `${sign}${text.replace(/\n$/, "").replaceAll("\n", `\n${sign}`)}\n`;
}
