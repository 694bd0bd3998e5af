/** The URIs of the two sides of a diff. The query names the real file, so the path is free to be what reads well. */

import * as vscode from "vscode";

import type { ProposedFile } from "../protocol";
import { CHANGES, folderName } from "../wording";

/** A file with all of its hunks. */
export const DRAFT = "galley-draft";
/** A read-only stand-in for a real file that an editor would garble, such as a binary one. */
export const ORIGINAL = "galley-workspace";
/** For this authority, package.json has VS Code show the query's `header` in place of the file's folder. */
const OVERVIEW = "overview";

export function realUri(file: ProposedFile): vscode.Uri {
  return vscode.Uri.parse(file.oldUri);
}

/** Whether its diff shows a notebook's cells, and not its JSON. */
export function isByCell(file: ProposedFile): boolean {
  return file.hunks.some((hunk) => hunk.cells);
}

/** The right side of the file's own diff. Breadcrumbs show the whole path, so it is a relative one. */
export function draftUri(file: ProposedFile): vscode.Uri {
  const path = vscode.workspace.asRelativePath(vscode.Uri.parse(file.uri)).replace(/^\/?/, "/");
  return side(file, { scheme: DRAFT, path }, { file: file.uri });
}

/** The right side in the multi-file diff, which takes any other path than the left side's for a rename. */
export function overviewUri(file: ProposedFile): vscode.Uri {
  const uri = vscode.Uri.parse(file.uri);
  const folder = folderName(vscode.workspace.asRelativePath(uri, false));
  const header = [folder, CHANGES[file.change]].filter(Boolean).join(" · ");
  return side(file, { scheme: DRAFT, authority: OVERVIEW, path: uri.path }, { file: file.uri, header });
}

/** The left side of either diff. */
export function originalUri(file: ProposedFile): vscode.Uri {
  const real = realUri(file);
  if (file.editable && file.change !== "create") return real;
  return side(file, { scheme: ORIGINAL, path: real.path }, { file: file.oldUri });
}

/** The same for a real file and for each side of its diffs. It is empty for any other kind of document. */
export function fileKey(uri: vscode.Uri | string): string {
  const parsed = typeof uri === "string" ? vscode.Uri.parse(uri) : uri;
  if (parsed.scheme === "file") return parsed.toString();
  const isSide = [DRAFT, ORIGINAL].includes(parsed.scheme) && parsed.query;
  return isSide ? fileKey((JSON.parse(parsed.query) as { file: string }).file) : "";
}

function side(
  file: ProposedFile,
  parts: { scheme: string; authority?: string; path: string },
  query: object,
): vscode.Uri {
  // Under a notebook's own name, VS Code would give the cells to its notebook editor, which expects JSON.
  const path = isByCell(file) ? `${parts.path} (cells)` : parts.path;
  return vscode.Uri.from({ ...parts, path, query: JSON.stringify(query) });
}
