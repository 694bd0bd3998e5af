/** Finds the hunk under the cursor, and those before and after it, in a diff or in the real file. */

import * as vscode from "vscode";

import type { ProposedFile, ProposedHunk } from "../protocol";
import type { ProposalStore } from "./store";
import { DRAFT } from "./uris";

export interface Target {
  file: ProposedFile;
  hunk: ProposedHunk;
}

export function allHunks(store: ProposalStore): Target[] {
  return store.files.flatMap((file) => file.hunks.map((hunk) => ({ file, hunk })));
}

export function fileAtCursor(store: ProposalStore): ProposedFile | undefined {
  const uri = vscode.window.activeTextEditor?.document.uri;
  return uri && store.fileAt(uri);
}

export function hunkAtCursor(store: ProposalStore): Target | undefined {
  const file = fileAtCursor(store);
  // A rename or a mode change counts as being on line 1. A hunk of lines there comes later, and wins.
  const hunk = file?.hunks.findLast((each) => direction(each) === 0);
  return file && hunk && { file, hunk };
}

/** The next or the previous hunk, across files. It wraps around at both ends. */
export function neighbour(store: ProposalStore, step: 1 | -1): Target | undefined {
  const all = allHunks(store);
  const file = fileAtCursor(store);
  if (!file) return all.at(step > 0 ? 0 : -1);
  const first = all.findIndex((each) => each.file === file);
  const passed = file.hunks.filter((hunk) => direction(hunk) < (step > 0 ? 1 : 0)).length;
  return all.at((first + passed - (step > 0 ? 0 : 1)) % all.length);
}

/**
 * The whole lines that a hunk takes up in a document.
 *
 * A hunk with no lines on this side stands on one. In the real file that is the line above the insertion, since the
 * proposed code is shown below its range.
 */
export function hunkRange(hunk: ProposedHunk, document: vscode.TextDocument): vscode.Range {
  const isDraft = document.uri.scheme === DRAFT;
  const { line, newLine } = document.uri.scheme === "file" ? hunk : (hunk.cells ?? hunk);
  const [start, length] = isDraft ? [newLine - 1, hunk.added] : [line - 1, hunk.removed];
  const last = document.lineCount - 1;
  const first = Math.min(Math.max(0, length || isDraft ? start : start - 1), last);
  const end = hunk.kind === "file" ? last : Math.min(first + Math.max(length, 1) - 1, last);
  return new vscode.Range(first, 0, end, document.lineAt(end).text.length);
}

/** Whether the hunk lies above the cursor (-1), under it (0) or below it (1). */
function direction(hunk: ProposedHunk): number {
  const editor = vscode.window.activeTextEditor;
  if (!editor) return 1;
  const [{ start, end }, { line }] = [hunkRange(hunk, editor.document), editor.selection.active];
  return line < start.line ? 1 : line > end.line ? -1 : 0;
}
