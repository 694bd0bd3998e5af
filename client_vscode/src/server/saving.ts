/** Opens and saves documents for the server, around an accept or a revert. */

import * as vscode from "vscode";

const REWRITING_SETTINGS = [
  "editor.formatOnSave",
  "editor.codeActionsOnSave",
  "files.trimTrailingWhitespace",
  "files.trimFinalNewlines",
  "files.insertFinalNewline",
];

/** Whether the user's settings let a save change this document's text. */
export function rewritesOnSave(document: vscode.TextDocument): boolean {
  const settings = vscode.workspace.getConfiguration(undefined, document);
  return REWRITING_SETTINGS.some((name) => {
    const value = settings.get<boolean | object | null>(name);
    return value === true || Object.keys(value ?? {}).length > 0;
  });
}

/** Loads files without showing them, so that each has a version for the server's edit to name. */
export async function openDocuments(uris: string[]): Promise<object> {
  await Promise.allSettled(uris.map(async (uri) => vscode.workspace.openTextDocument(vscode.Uri.parse(uri))));
  return {};
}

/** Without `format`, the text is saved as it is, so that a revert restores the file exactly. */
export async function saveDocuments(uris: string[], format: boolean): Promise<{ unsaved: string[] }> {
  const open = new Map(vscode.workspace.textDocuments.map((document) => [document.uri.toString(), document]));
  const documentAt = (uri: string) => open.get(vscode.Uri.parse(uri).toString());
  const dirty = uris.flatMap((uri) => documentAt(uri) ?? []).filter((document) => document.isDirty);
  const verbatim = new Set(format ? [] : dirty.filter(rewritesOnSave));
  await Promise.all(
    dirty.filter((document) => !verbatim.has(document)).map(async (document) => document.save()),
  );
  if (verbatim.size) await saveWithoutFormatting(verbatim);
  return { unsaved: uris.filter((uri) => documentAt(uri)?.isDirty) };
}

/** VS Code can do this only for the active editor, so each document is shown in turn. */
async function saveWithoutFormatting(documents: Iterable<vscode.TextDocument>): Promise<void> {
  const { activeTab } = vscode.window.tabGroups.activeTabGroup;
  for (const document of documents) {
    await vscode.window.showTextDocument(document, { preview: false });
    await vscode.commands.executeCommand("workbench.action.files.saveWithoutFormatting");
  }
  const index = activeTab?.group.tabs.indexOf(activeTab) ?? -1;
  if (index >= 0) await vscode.commands.executeCommand("workbench.action.openEditorAtIndex", index);
}
