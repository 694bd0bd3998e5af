/** Where the user is: the file, the selection and its diagnostics, which go along with a task. */

import * as vscode from "vscode";

import { baseName } from "../wording";

export interface EditorContext {
  document: vscode.TextDocument;
  range: vscode.Range;
}

export function activeContext(): EditorContext | undefined {
  const editor = vscode.window.activeTextEditor;
  if (editor?.document.uri.scheme !== "file" || !vscode.workspace.getWorkspaceFolder(editor.document.uri)) {
    return undefined;
  }
  return { document: editor.document, range: editor.selection };
}

export function requireContext(): EditorContext {
  const context = activeContext();
  if (!context) throw new Error("Open a file of this workspace first.");
  return context;
}

/** Such as `cart.py:3-9`. */
export function contextLabel({ document, range }: EditorContext): string {
  const name = baseName(document.fileName);
  const [first, last] = [range.start.line + 1, lastLine(range) + 1];
  return range.isEmpty ? name : `${name}:${first}${last > first ? `-${last}` : ""}`;
}

export function diagnosticsAt({ document, range }: EditorContext): vscode.Diagnostic[] {
  return vscode.languages
    .getDiagnostics(document.uri)
    .filter((each) => each.range.start.line <= lastLine(range) && each.range.end.line >= range.start.line);
}

/** A selection of whole lines ends at the start of the next one. */
function lastLine(range: vscode.Range): number {
  return range.end.line - (range.end.character === 0 && !range.isSingleLine ? 1 : 0);
}
