/** The URIs of the two sides of a diff. They share the real file's path, so VS Code labels them as it does that file. */

import * as vscode from "vscode";

import type { ProposedFile } from "../protocol";

/** A file with all of its hunks. */
export const DRAFT = "galley-draft";
/** A read-only stand-in for a real file that an editor would garble, such as a binary one. */
export const ORIGINAL = "galley-workspace";

export function realUri(file: ProposedFile): vscode.Uri {
  return vscode.Uri.parse(file.oldUri);
}

export function draftUri(file: ProposedFile): vscode.Uri {
  return vscode.Uri.parse(file.uri).with({ scheme: DRAFT });
}

/** The left side of the file's diff. */
export function originalUri(file: ProposedFile): vscode.Uri {
  return file.editable && file.change !== "create" ? realUri(file) : realUri(file).with({ scheme: ORIGINAL });
}

/** The same for a real file and for both sides of its diff. It is empty for any other kind of document. */
export function fileKey(uri: vscode.Uri | string): string {
  const parsed = typeof uri === "string" ? vscode.Uri.parse(uri) : uri;
  return ["file", DRAFT, ORIGINAL].includes(parsed.scheme) ? parsed.with({ scheme: "file" }).toString() : "";
}
