/** Carries out the user's decisions on hunks. Each is one request, and they run one at a time. */

import * as vscode from "vscode";

import { setContext } from "../commands";
import { escapeMarkup, showingErrors } from "../notifications";
import type { Commands, Report } from "../protocol";
import type { CurrentSession } from "../session/current";
import { allHunks, hunkRange, type Target } from "./cursor";
import type { DraftEdits } from "./draftEdits";
import type { ReviewEditors } from "./editors";
import type { ProposalStore } from "./store";
import type { UndoStack } from "./undo";
import { fileKey, originalUri } from "./uris";

const MESSAGE_MILLISECONDS = 5000;

export type Take = Commands["resolve"][0]["take"];

export class Decisions {
  private queue: Promise<unknown> = Promise.resolve();
  private readonly queued = new Set<string>();
  private lastDone = "";
  private readonly busyChanged = new vscode.EventEmitter<void>();
  readonly onBusyChanged = this.busyChanged.event;

  constructor(
    private readonly session: CurrentSession,
    private readonly store: ProposalStore,
    private readonly editors: ReviewEditors,
    private readonly edits: DraftEdits,
    private readonly undoStack: UndoStack,
  ) {}

  get isBusy(): boolean {
    return this.queued.size > 0;
  }

  /** With `all`, the server chooses the hunks: it leaves out the sensitive ones, and refuses a conflict. */
  accept(targets: Target[], { all = false, setup = false } = {}): Promise<void> {
    const revision = this.store.proposal?.revision;
    return this.decide("accept", targets, async (chosen) => {
      const hunks = all ? undefined : ids(chosen);
      const wasInline = !this.editors.isInReview() && chosen.some(isInView);
      await this.change(() => {
        const reported = this.session.request("apply", { revision, hunks, setup }).then(showReport);
        // The answer comes only after the set-up, which can take minutes. The review must not wait for that.
        return setup ? this.untilBusy(showingErrors(() => reported)) : reported;
      });
      const pending = new Set(ids(allHunks(this.store)));
      const arrived = chosen.filter(({ hunk }) => !pending.has(hunk.id));
      if (!arrived.length) return;
      setContext("hasAccepted", true);
      this.undoStack.push("accept", files(arrived));
      await this.editors.tidy();
      // The user lands on the change, unless they were looking at it already, or have more to review.
      const first = arrived.find(
        ({ file, hunk }) => file.change !== "delete" && (file.editable || hunk.added + hunk.removed > 0),
      );
      if (first && !wasInline && !this.editors.isInReview()) {
        await this.editors.showFile(vscode.Uri.parse(first.file.uri), first.hunk.line);
      }
    });
  }

  discard(targets: Target[]): Promise<void> {
    return this.decide("discard", targets, async (chosen) => {
      await this.dropping(chosen, () => this.session.request("discard", { hunks: ids(chosen) }));
    });
  }

  resolve(target: Target, take: Take): Promise<void> {
    return this.decide(take, [target], async (chosen) => {
      const request = () => this.session.request("resolve", { hunk: chosen[0]?.hunk.id ?? "", take });
      await (take === "mine" ? this.dropping(chosen, request) : request());
      await this.store.refresh();
    });
  }

  revert(): Promise<void> {
    return this.decide("revert", [], () => this.takeBack("accept"));
  }

  /** Reverts an accept of which the editor's own undo has taken back a part. That part is redone first. */
  finishUndo(uri: vscode.Uri, version: number): Promise<void> {
    return this.decide("revert", [], async () => {
      const { document } = await vscode.window.showTextDocument(uri);
      if (document.version === version) await vscode.commands.executeCommand("redo");
      await this.takeBack("accept");
    });
  }

  undoDiscard(): Promise<void> {
    return this.decide("undoDiscard", [], () => this.takeBack("discard"));
  }

  /** Ctrl+Z. */
  async undo(): Promise<void> {
    await Promise.allSettled([this.queue]);
    const kind = this.undoStack.next;
    if (kind) await this.decide("undo", [], () => this.takeBack(kind));
    else await vscode.commands.executeCommand("undo");
  }

  private async takeBack(kind: "accept" | "discard"): Promise<void> {
    if (kind === "accept") await this.change(() => this.session.request("revert", {}).then(showReport));
    else await this.session.request("undoDiscard", {});
    this.undoStack.pop(kind);
    await this.store.refresh();
  }

  /** If that closes the review, the real file takes its place, so that Ctrl+Z has somewhere to go. */
  private async dropping(chosen: Target[], request: () => Promise<unknown>): Promise<void> {
    const wasInReview = this.editors.isInReview();
    await request();
    this.undoStack.push("discard", files(chosen));
    await this.store.refresh();
    await this.editors.tidy();
    const first = chosen.find(({ file }) => originalUri(file).scheme === "file");
    if (first && wasInReview && !this.editors.isInReview()) {
      await this.editors.showFile(originalUri(first.file), first.hunk.line);
    }
  }

  private change(request: () => Promise<unknown>): Promise<void> {
    return this.editors.withFewNewTabs(async () => {
      await request();
      await this.store.refresh();
    });
  }

  /** Waits until `work` is done, or the session has begun something long. */
  private untilBusy(work: Promise<unknown>): Promise<void> {
    return new Promise((resolve) => {
      const listener = this.session.onUpdate(({ state }) => state?.busy && resolve());
      void work.finally(() => {
        listener.dispose();
        resolve();
      });
    });
  }

  /** Queues an action. A double click is one action, whether the first click is still under way or done. */
  private async decide(
    name: string,
    targets: Target[],
    action: (chosen: Target[]) => Promise<void>,
  ): Promise<void> {
    const key = JSON.stringify([name, ids(targets)]);
    if (this.queued.has(key)) return;
    const run = async () => {
      await this.edits.flush();
      const chosen = this.stillPending(targets);
      if (targets.length && !chosen.length) {
        if (key === this.lastDone) return;
        throw new Error("That hunk has changed since it was shown. Look at it again.");
      }
      this.lastDone = key;
      this.edits.edited = false;
      await action(chosen);
    };
    this.queued.add(key);
    this.announce();
    await (this.queue = this.queue.then(run, run).finally(() => {
      this.queued.delete(key);
      this.announce();
    }));
  }

  private announce(): void {
    // A Ctrl+Z that comes meanwhile is Galley's, and waits its turn.
    setContext("isDeciding", this.isBusy);
    this.busyChanged.fire();
  }

  /** The targets as the proposal has them now. One that has become a conflict, or is one no more, is another hunk. */
  private stillPending(targets: Target[]): Target[] {
    const pending = new Set(ids(allHunks(this.store)));
    const wanted = new Map(
      targets.flatMap(({ hunk }) =>
        this.edits.descendants(hunk.id, pending).map((id) => [id, hunk.conflict]),
      ),
    );
    return allHunks(this.store).filter(({ hunk }) => wanted.get(hunk.id) === hunk.conflict);
  }
}

function showReport({ message, warning, unsaved }: Report): void {
  if (warning || unsaved.length) void vscode.window.showWarningMessage(escapeMarkup(message));
  else vscode.window.setStatusBarMessage(`$(check) ${escapeMarkup(message)}`, MESSAGE_MILLISECONDS);
}

function ids(targets: Target[]): string[] {
  return targets.map(({ hunk }) => hunk.id);
}

function files(targets: Target[]) {
  return [...new Set(targets.map(({ file }) => file))];
}

function isInView({ file, hunk }: Target): boolean {
  const editor = vscode.window.activeTextEditor;
  if (!editor || fileKey(editor.document.uri) !== fileKey(file.oldUri)) return false;
  return editor.visibleRanges.some((range) => range.intersection(hunkRange(hunk, editor.document)));
}
