/** Phrases that the extension and its webview share. */

import type { Verdict } from "./protocol";

export const VERDICTS: Record<Verdict, string> = {
  passed: "Checks passed",
  failed: "Checks failed",
  stale: "Checks are stale",
  commands: "No checks set up",
  untested: "Untested",
};

export function count(number: number, noun: string): string {
  return `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
}

export function dollars(cost: number): string {
  return cost > 0 && cost < 0.005 ? "<$0.01" : `$${cost.toFixed(2)}`;
}

export function baseName(path: string): string {
  return path.slice(path.search(/[^\\/]*$/));
}

export function folderName(path: string): string {
  return path.slice(0, Math.max(0, path.length - baseName(path).length - 1));
}
