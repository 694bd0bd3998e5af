/** Preformatted text: code, a diff, or a command's output. */

import { button, element, labelled, type Child } from "./dom";
import { highlighted } from "./highlight";
import type { Post } from "./host";
import { icon } from "./icons";

const LINE_KINDS: Record<string, string> = { "+": "added", "-": "removed", "@": "quiet" };
const MAX_DIFF_LINES = 400;

export function preformatted(...children: Child[]): HTMLPreElement {
  return element("pre", "", ...children);
}

export function codeBlock(code: string, language = ""): HTMLPreElement {
  return language === "diff" ? diffBlock(code) : preformatted(...highlighted(code, language));
}

/** One of the server's sentences, with what it quotes in backticks set as code. */
export function withInlineCode(text: string): Child[] {
  return text.split(/`([^`\n]+)`/).map((part, index) => (index % 2 ? element("code", "", part) : part));
}

/** A command that wraps between its words. A break after a hyphen would make `--no-audit` look like two. */
export function words(command: string): Child[] {
  return command.split(/(\s+)/).map((part) => (part.includes("-") ? element("span", "word", part) : part));
}

/** Gives a block a button that copies `text`. */
export function copyable(block: HTMLElement, text: string, post: Post): HTMLElement {
  const copy = button("icon-button reveal", () => post({ kind: "copy", text }), icon("copy"));
  return element("div", "code", block, labelled(copy, "Copy"));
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
