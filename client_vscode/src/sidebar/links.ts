/** File names in the conversation. Only a file of the workspace, or of the proposal, is a link. */

import * as path from "node:path";
import * as vscode from "vscode";

import type { ProposalStore } from "../review/store";

export async function canOpen(name: string, store: ProposalStore): Promise<boolean> {
  return Boolean(store.file(name) ?? (await inWorkspace(name)));
}

/** A file with pending changes opens as its diff, since the agent's line numbers are the draft's. */
export async function openLink(name: string, line: number | undefined, store: ProposalStore): Promise<void> {
  if (store.file(name)) {
    await vscode.commands.executeCommand("galley.openDiff", name, line);
    return;
  }
  const uri = await inWorkspace(name);
  if (!uri) throw new Error(`${name} is not in the workspace any more.`);
  const selection = line ? new vscode.Range(line - 1, 0, line - 1, 0) : undefined;
  await vscode.commands.executeCommand("vscode.open", uri, { selection });
}

async function inWorkspace(name: string): Promise<vscode.Uri | undefined> {
  const root = vscode.workspace.workspaceFolders?.[0]?.uri.fsPath;
  if (!root) return undefined;
  const uri = vscode.Uri.file(path.resolve(root, name));
  if (!vscode.workspace.getWorkspaceFolder(uri)) return undefined;
  return vscode.workspace.fs.stat(uri).then(
    ({ type }) => (type & vscode.FileType.File ? uri : undefined),
    () => undefined,
  );
}
