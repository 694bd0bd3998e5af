/** Which hunk the cursor is on, and which come before and after it. */

import * as vscode from "vscode";

import type { ProposedHunk, Proposal, ProposedFile } from "../protocol";
import { DRAFT, isSide } from "./uris";

/** What a command acts on: one hunk, or without it the whole file. */
export interface Target {
  file: ProposedFile;
  hunk?: ProposedHunk;
}

export type HunkTarget = Required<Target>;

export function allHunks(proposal: Proposal): HunkTarget[] {
  return proposal.files.flatMap((file) => file.hunks.map((hunk) => ({ file, hunk })));
}

export function fileAtCursor(proposal: Proposal): ProposedFile | undefined {
  const uri = vscode.window.activeTextEditor?.document.uri;
  return uri && isSide(uri) ? proposal.files.find((file) => file.path === uri.query) : undefined;
}

export function hunkAtCursor(proposal: Proposal): HunkTarget | undefined {
  const file = fileAtCursor(proposal);
  // A rename or a mode has no lines of its own, and gives way to a hunk at the top of the file.
  const hunk = file?.hunks.findLast((each) => direction(each) === 0);
  return file && hunk && { file, hunk };
}

/** It wraps around at both ends. */
export function neighbour(proposal: Proposal, step: 1 | -1): HunkTarget | undefined {
  const all = allHunks(proposal);
  const file = fileAtCursor(proposal);
  if (!file) return all.at(step > 0 ? 0 : -1);
  const first = all.findIndex((each) => each.file === file);
  const passed = file.hunks.filter((hunk) => direction(hunk) < (step > 0 ? 1 : 0)).length;
  return all.at((first + passed - (step > 0 ? 0 : 1)) % all.length);
}

/** Whether the hunk lies above the cursor (-1), under it (0) or below it (1). */
function direction(hunk: ProposedHunk): number {
  const editor = vscode.window.activeTextEditor;
  if (!editor) return 1;
  const [start, length] =
    editor.document.uri.scheme === DRAFT ? [hunk.newLine, hunk.added] : [hunk.line, hunk.removed];
  const cursor = editor.selection.active.line + 1;
  if (cursor < Math.min(start, editor.document.lineCount)) return 1;
  return hunk.kind === "file" || cursor < start + Math.max(length, 1) ? 0 : -1;
}
