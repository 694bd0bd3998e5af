/**
 * Decides what Ctrl+Z means: the last accept or discard, if the file has not been typed in since, or else the typing.
 *
 * VS Code's own undo knows nothing of a discard, and takes back only part of an accept that a formatter has followed.
 */

import * as vscode from "vscode";

import { setContext } from "../commands";
import { warnWithButton } from "../notifications";
import type { ProposedFile } from "../protocol";
import type { CurrentSession } from "../session/current";
import type { DraftEdits } from "./draftEdits";
import { fileKey } from "./uris";

type Kind = "accept" | "discard";

interface Decision {
  kind: Kind;
  /** The text of each file just after it, by `fileKey`. It is undefined for a file that has not been open since. */
  texts: Map<string, string | undefined>;
}

export class UndoStack {
  private decisions: Decision[] = [];
  /** The files that no longer have the text that the last decision left. */
  private changed = new Set<string>();

  constructor(
    private readonly session: CurrentSession,
    private readonly edits: DraftEdits,
  ) {}

  register(): vscode.Disposable {
    return vscode.Disposable.from(
      vscode.workspace.onDidChangeTextDocument(({ document, reason }) => {
        const wasAccepted = this.last?.kind === "accept" && this.isUnchanged(document.uri.toString());
        // An undo can change several files, and is offered for the one that it started from.
        const isActive = document === vscode.window.activeTextEditor?.document;
        if (wasAccepted && isActive && reason === vscode.TextDocumentChangeReason.Undo) {
          const text = "Undo may have taken back only a part of the last accept.";
          warnWithButton(text, "Revert All of It", "galley.finishUndo", document.uri, document.version);
        }
        if (this.last?.texts.has(document.uri.toString())) this.compare([document]);
      }),
      vscode.workspace.onDidOpenTextDocument((document) => this.compare([document])),
      this.session.onLoaded(() => this.replace([])),
    );
  }

  /** What Ctrl+Z would take back in the active editor. Undefined means the user's own typing. */
  get next(): Kind | undefined {
    const uri = vscode.window.activeTextEditor?.document.uri;
    if (!uri || !this.last) return undefined;
    const applies =
      uri.scheme === "file" ? this.isUnchanged(fileKey(uri)) : fileKey(uri) && !this.edits.edited;
    return applies ? this.last.kind : undefined;
  }

  push(kind: Kind, files: ProposedFile[]): void {
    const keys = files.flatMap(({ uri, oldUri }) => [fileKey(uri), fileKey(oldUri)]);
    this.replace([...this.decisions, { kind, texts: new Map(keys.map((key) => [key, undefined])) }]);
  }

  pop(kind: Kind): void {
    const latest = this.decisions.findLast((decision) => decision.kind === kind);
    this.replace(this.decisions.filter((decision) => decision !== latest));
  }

  private get last(): Decision | undefined {
    return this.decisions.at(-1);
  }

  private replace(decisions: Decision[]): void {
    this.decisions = decisions;
    this.changed = new Set();
    setContext(
      "hasDiscarded",
      decisions.some(({ kind }) => kind === "discard"),
    );
    this.compare(vscode.workspace.textDocuments);
  }

  private isUnchanged(key: string): boolean {
    return this.last?.texts.has(key) === true && !this.changed.has(key);
  }

  private compare(documents: readonly vscode.TextDocument[]): void {
    const texts = this.last?.texts ?? new Map<string, string | undefined>();
    for (const document of documents) {
      const key = document.uri.toString();
      if (!texts.has(key)) continue;
      texts.set(key, texts.get(key) ?? document.getText());
      if (texts.get(key) === document.getText()) this.changed.delete(key);
      else this.changed.add(key);
    }
    // VS Code knows a local file by its `fsPath`, and a remote one by its `path`.
    const uris = [...texts.keys()].filter((key) => this.isUnchanged(key)).map((key) => vscode.Uri.parse(key));
    setContext("undoPaths", [...new Set(uris.flatMap(({ path, fsPath }) => [path, fsPath]))]);
  }
}
