/**
 * Makes VS Code refuse an edit if a key has been typed since it was computed.
 *
 * VS Code compares versions, then has a worker make the active editor's edits smaller, and the smaller edits have no
 * version. A key typed meanwhile would be overwritten, or would shift them. An edit with a label skips the worker,
 * and if it is a document's last, its version is compared just before the text changes.
 */

import * as vscode from "vscode";
import { Range, TextDocumentEdit, type WorkspaceEdit } from "vscode-languageclient/node";

const LABEL = { label: "Galley", needsConfirmation: false };

/** The server's edit, which is small already, with every text edit labelled. */
export function labelled(edit: WorkspaceEdit): WorkspaceEdit {
  // The server asks for a comparison before a deletion with an empty list of edits, which VS Code would skip.
  const nothing = { range: Range.create(0, 0, 0, 0), newText: "" };
  const documentChanges = edit.documentChanges?.map((change) =>
    TextDocumentEdit.is(change)
      ? { ...change, edits: [...change.edits, nothing].map((each) => ({ ...each, annotationId: "galley" })) }
      : change,
  );
  return { ...edit, documentChanges, changeAnnotations: { galley: LABEL } };
}

/** Gives a document a new text. This edit does go to the worker, so that the cursor stays where it is. */
export async function replaceText({ uri, lineCount }: vscode.TextDocument, text: string): Promise<void> {
  const edit = new vscode.WorkspaceEdit();
  edit.replace(uri, new vscode.Range(0, 0, lineCount, 0), text);
  edit.insert(uri, new vscode.Position(0, 0), "", LABEL);
  await vscode.workspace.applyEdit(edit);
}
