/** Phrases that the extension and its webview share. What is said about a run or its evidence comes from the server. */

import type { ProposedFile, ProposedHunk } from "./protocol";

export const SENSITIVE =
  "This changes Galley's settings, a file that runs without being asked, or a link that leaves the " +
  "workspace. Accept All leaves it out.";
export const CONFLICT = "You and the draft changed the same lines. Your text stands until you choose.";

/** What happens to a file, for its header. An edit goes without saying. */
export const CHANGES = { edit: "", create: "added", delete: "deleted", rename: "renamed" };

/** What a hunk does to its whole file. It is empty for a change of lines. */
export function subjectOf(file: ProposedFile, hunk: ProposedHunk): string {
  const whole = { create: "New File", delete: "Deletion", edit: "File", rename: "File" }[file.change];
  return { lines: "", rename: "Rename", mode: "Mode Change", file: whole }[hunk.kind];
}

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
