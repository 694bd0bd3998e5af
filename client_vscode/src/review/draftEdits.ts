/**
 * Keeps the proposed side of each diff and the server's draft in step, in both directions.
 *
 * What the user types is sent at each pause, with the text that it was typed on, so the server can merge it with
 * the agent's edits. When the draft changes, the document takes the merged text.
 */

import * as vscode from "vscode";

import { showingErrors } from "../notifications";
import type { ProposedHunk } from "../protocol";
import { rewritesOnSave } from "../server/saving";
import { replaceText } from "../server/versionedEdits";
import type { CurrentSession } from "../session/current";
import type { DraftFiles } from "./draftFiles";
import type { ProposalStore } from "./store";
import { DRAFT, ORIGINAL } from "./uris";

const PAUSE_MILLISECONDS = 300;

interface Tracked {
  /** The document's text before and after its latest change. */
  previous: string;
  latest: string;
  /** The text that the user's unsent typing was made on. It is undefined if there is none. */
  base?: string;
  /** The text that this class has just put into the document, which is therefore not the user's. */
  incoming?: string;
}

export class DraftEdits {
  /** Whether the user has typed in a diff since the last accept, discard or change of session. */
  edited = false;
  /** Typing in a hunk gives it a new id. These are the hunks that took the place of each such one. */
  private readonly successors = new Map<string, string[]>();
  private readonly tracked = new WeakMap<vscode.TextDocument, Tracked>();
  private timer: NodeJS.Timeout | undefined;
  private queue: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly session: CurrentSession,
    private readonly store: ProposalStore,
    private readonly files: DraftFiles,
  ) {}

  register(): vscode.Disposable {
    // While the user is typing, the documents wait for the pause.
    const sync = () => this.timer ?? void showingErrors(() => this.flush());
    return vscode.Disposable.from(
      vscode.workspace.onDidOpenTextDocument(
        (document) => document.uri.scheme === DRAFT && this.track(document),
      ),
      vscode.workspace.onDidChangeTextDocument((event) => this.changed(event)),
      vscode.workspace.onDidSaveTextDocument(({ uri }) => uri.scheme === DRAFT && sync()),
      this.session.onLoaded(() => {
        this.edited = false;
        this.successors.clear();
      }),
      this.store.onChanged(sync),
    );
  }

  /** Sends all that has been typed, and brings the documents up to date. Two edits at once would garble one. */
  flush(): Promise<unknown> {
    clearTimeout(this.timer);
    this.timer = undefined;
    const syncAll = () => Promise.all(sides().map((each) => this.send(each).then(() => this.update(each))));
    return (this.queue = this.queue.then(syncAll, syncAll));
  }

  /** Saves the documents, so that closing their tabs asks nothing. A formatter's changes stay out of the draft. */
  async markSaved(): Promise<void> {
    await this.flush();
    for (const document of sides().filter((each) => each.isDirty)) {
      this.tracked.delete(document);
      await document.save();
      this.track(document);
    }
  }

  /** The pending hunks that the user's typing has made of this one. A lens can be older than the typing. */
  descendants(id: string, pending: Set<string>): string[] {
    const ids = new Set([id]);
    for (const each of ids)
      if (!pending.has(each)) this.successors.get(each)?.forEach((next) => ids.add(next));
    return [...ids].filter((each) => pending.has(each));
  }

  private track(document: vscode.TextDocument): void {
    this.tracked.set(document, { previous: document.getText(), latest: document.getText() });
  }

  /** A reload leaves a document clean. Typing makes it dirty, which VS Code may report in an event of its own. */
  private changed({ document, contentChanges, reason }: vscode.TextDocumentChangeEvent): void {
    const state = this.tracked.get(document);
    if (!state) return;
    if (contentChanges.length) [state.previous, state.latest] = [state.latest, document.getText()];
    if ((!document.isDirty && reason === undefined) || hasText(document, state.incoming)) return;
    state.base ??= state.previous;
    state.incoming = undefined;
    this.edited = true;
    clearTimeout(this.timer);
    this.timer = setTimeout(() => void showingErrors(() => this.flush()), PAUSE_MILLISECONDS);
  }

  private async send(document: vscode.TextDocument): Promise<void> {
    const [state, text] = [this.tracked.get(document), document.getText()];
    if (state?.base === undefined) return;
    const { file } = await this.files.content(document.uri);
    await this.session.request("edit", { path: file.path, text, base: state.base });
    state.base = document.getText() === text ? undefined : text;
    await this.store.refresh();
    const now = this.store.file(file.path)?.hunks ?? [];
    const fresh = now.filter((hunk) => !file.hunks.some(({ id }) => id === hunk.id));
    for (const old of file.hunks.filter((hunk) => !now.some(({ id }) => id === hunk.id))) {
      this.successors.set(
        old.id,
        fresh.filter((hunk) => overlap(old, hunk)).map(({ id }) => id),
      );
    }
    // A save that formats would rewrite the line being typed, so that one is left to the user.
    if (!rewritesOnSave(document)) await document.save();
  }

  /** Gives a document the draft's text, unless that would overwrite typing which has not been sent yet. */
  private async update(document: vscode.TextDocument): Promise<void> {
    // A document can outlive its tab and its session, and then has no text to fetch.
    const { text } = await this.files.content(document.uri).catch(() => ({ text: document.getText() }));
    const state = this.tracked.get(document);
    if (state?.base !== undefined || hasText(document, text)) return;
    // VS Code reloads only a clean document.
    if (!state || !document.isDirty) return this.files.reload(document.uri);
    state.incoming = text;
    await replaceText(document, text);
  }
}

function sides(): vscode.TextDocument[] {
  return vscode.workspace.textDocuments.filter(({ uri }) => uri.scheme === DRAFT || uri.scheme === ORIGINAL);
}

function overlap(a: ProposedHunk, b: ProposedHunk): boolean {
  return a.kind === b.kind && a.line <= b.line + b.removed && b.line <= a.line + a.removed;
}

/** Line endings do not count, since a document has only one kind. */
function hasText(document: vscode.TextDocument, text: string | undefined): boolean {
  return document.getText().replaceAll("\r\n", "\n") === text?.replaceAll("\r\n", "\n");
}
