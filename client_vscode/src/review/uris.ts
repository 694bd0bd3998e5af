/** The URIs of the two sides of a diff. The query names the real file, so the path is free to be what reads well. */

import * as vscode from "vscode";

import type { ProposedFile } from "../protocol";
import { CHANGES, folderName } from "../wording";

/** A file with all of its hunks. */
export const DRAFT = "galley-draft";
/** A read-only stand-in for a real file that an editor would garble, such as a binary one. */
export const ORIGINAL = "galley-workspace";

export function realUri(file: ProposedFile): vscode.Uri {
  return vscode.Uri.parse(file.oldUri);
}

/** A file's path as VS Code shows it. The server's own path is absolute for a file of a second folder. */
export function labelOf(uri: string): string {
  return vscode.workspace.asRelativePath(vscode.Uri.parse(uri));
}

/** Whether its diff shows a notebook's cells, and not its JSON. */
export function isByCell(file: ProposedFile): boolean {
  return file.hunks.some((hunk) => hunk.cells);
}

/** The right side of the file's own diff. Breadcrumbs show the whole path, so it is a relative one. */
export function draftUri(file: ProposedFile): vscode.Uri {
  return side(file, DRAFT, labelOf(file.uri).replace(/^\/?/, "/"));
}

/** The left side of the file's own diff. */
export function originalUri(file: ProposedFile): vscode.Uri {
  const real = realUri(file);
  return file.editable && file.change !== "create" ? real : side(file, ORIGINAL, real.path);
}

/**
 * Both sides in the multi-file diff. It takes two different paths for a rename.
 *
 * A header shows the right side's folder, so that says what happens to the file: `src · added/cart.py`. A deleted file
 * keeps an empty right side for its lenses, since a narrow diff shows only that side.
 */
export function overviewUris(file: ProposedFile): [left: vscode.Uri, right: vscode.Uri] {
  const [uri, change] = [vscode.Uri.parse(file.uri), CHANGES[file.change]];
  const isAtRoot = !folderName(vscode.workspace.asRelativePath(uri, false));
  const path = uri.path.replace(/(?=\/[^/]*$)/, change && (isAtRoot ? "/" : " · ") + change);
  const isWhole = file.change === "create" || file.change === "delete";
  return [isWhole ? side(file, ORIGINAL, path) : originalUri(file), side(file, DRAFT, path)];
}

/** The same for a real file and for each side of its diffs. It is empty for any other kind of document. */
export function fileKey(uri: vscode.Uri | string): string {
  const parsed = typeof uri === "string" ? vscode.Uri.parse(uri) : uri;
  if (parsed.scheme === "file") return parsed.toString();
  return [DRAFT, ORIGINAL].includes(parsed.scheme) ? parsed.query : "";
}

function side(file: ProposedFile, scheme: string, path: string): vscode.Uri {
  // Under a notebook's own name, VS Code would give the cells to its notebook editor, which expects JSON.
  return vscode.Uri.from({
    scheme,
    path: isByCell(file) ? `${path} (cells)` : path,
    query: fileKey(scheme === DRAFT ? file.uri : file.oldUri),
  });
}
