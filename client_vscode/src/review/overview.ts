/**
 * Leads from the multi-file diff to the diff of one file, for what VS Code allows only there.
 *
 * In the multi-file diff the left side is always read-only, and an extension cannot add a button to a file's header.
 */

import * as vscode from "vscode";

import { registerCommands, setContext } from "../commands";
import { showingErrors } from "../notifications";
import type { ReviewEditors } from "./editors";
import type { ProposalStore } from "./store";

const HINT = "Press Enter to edit your file";

export function overviewExits(store: ProposalStore, editors: ReviewEditors): vscode.Disposable {
  const hint = vscode.window.createTextEditorDecorationType({
    after: {
      contentText: HINT,
      color: new vscode.ThemeColor("editorCodeLens.foreground"),
      margin: "0 0 0 2em",
    },
  });

  // The end of a long line is out of sight.
  const status = vscode.window.createStatusBarItem("hint", vscode.StatusBarAlignment.Left);
  Object.assign(status, { name: "Galley Hint", text: `$(edit) ${HINT}` });

  function leftSide(): vscode.TextEditor | undefined {
    const editor = vscode.window.activeTextEditor;
    return editor?.document.uri.scheme === "file" && editors.isInOverview() ? editor : undefined;
  }

  let hinted: vscode.TextEditor | undefined;
  function showHint(): void {
    hinted?.setDecorations(hint, []);
    hinted = leftSide();
    setContext("onLeftOfOverview", hinted !== undefined);
    status[hinted ? "show" : "hide"]();
    const end = hinted?.document.lineAt(hinted.selection.active).range.end;
    if (end) hinted?.setDecorations(hint, [new vscode.Range(end, end)]);
  }

  async function editLeftSide(): Promise<void> {
    const editor = leftSide();
    const file = editor && store.fileAt(editor.document.uri);
    if (editor && file) await editors.openLeftSide(file, editor.selection);
  }

  return vscode.Disposable.from(
    hint,
    status,
    ...registerCommands({ editLeftSide }),
    vscode.window.onDidChangeTextEditorSelection(showHint),
    vscode.window.onDidChangeActiveTextEditor(() => {
      showHint();
      // A header's one button, Open File, opens the proposed side alone. So does VS Code, while that is unsaved.
      void showingErrors(() => editors.closeLoneDrafts());
    }),
  );
}
