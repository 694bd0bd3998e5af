/** The addresses of the read-only documents that a review shows. */

import * as vscode from "vscode";

/** A file as the workspace has it now. */
export const WORKSPACE = "galley-workspace";
/** The same file with all of its hunks. */
export const DRAFT = "galley-draft";
/** A check's output. */
export const CHECK = "galley-check";

/** The path gives the document its label and its language. The query says what to fetch. */
export function address(scheme: string, label: string, key = label): vscode.Uri {
  return vscode.Uri.from({ scheme, path: `/${label.replaceAll("\\", "/").replace(/^\/+/, "")}`, query: key });
}

export function sides(file: { path: string; oldPath: string }): [vscode.Uri, vscode.Uri] {
  return [address(WORKSPACE, file.oldPath, file.path), address(DRAFT, file.path)];
}

export function isSide(uri: vscode.Uri): boolean {
  return uri.scheme === WORKSPACE || uri.scheme === DRAFT;
}
