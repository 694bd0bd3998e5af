/** The commands of a review. Each works out which hunks the user means, and `Decisions` does the rest. */

import * as vscode from "vscode";

import type { Handlers } from "../commands";
import { confirm, escapeMarkup } from "../notifications";
import type { ProposedFile } from "../protocol";
import type { CurrentSession } from "../session/current";
import type { Tasks } from "../tasks/tasks";
import { baseName, count, subjectOf } from "../wording";
import { allHunks, fileAtCursor, hunkAtCursor, neighbour, type Target } from "./cursor";
import type { Decisions } from "./decisions";
import type { DraftEdits } from "./draftEdits";
import type { ReviewEditors } from "./editors";
import type { ProposalStore } from "./store";
import { labelOf } from "./uris";

/** A lens or a thread passes a target, an editor's menu a URI, the sidebar a path, and a key nothing. */
type Given = Target | vscode.Uri | string | undefined;

export class Review {
  readonly commands: Handlers = {
    review: async () => {
      await this.store.refresh();
      await this.editors.openAll();
    },
    openDiff: (given: Given, line?: number) => this.editors.openDiff(this.file(given), line),
    nextHunk: (given: Given) => this.step(given, 1),
    previousHunk: (given: Given) => this.step(given, -1),
    acceptAll: () => this.acceptAll(false),
    acceptWithSetup: () => this.acceptAll(true),
    acceptFile: (given: Given) => this.decisions.accept(targetsIn(this.file(given))),
    acceptHunk: (given: Given) =>
      this.decideHunk(given, (target) =>
        target.hunk.conflict ? this.decisions.resolve(target, "draft") : this.decisions.accept([target]),
      ),
    discardAll: async () => {
      const [files, targets] = [count(this.store.requireFiles().length, "file"), allHunks(this.store)];
      await confirm(`Discard the draft's changes to ${files}?`, "Your own files do not change.", "Discard");
      await this.decisions.discard(targets);
    },
    discardFile: (given: Given) => this.decisions.discard(targetsIn(this.file(given))),
    discardHunk: (given: Given) =>
      this.decideHunk(given, (target) =>
        target.hunk.conflict ? this.decisions.resolve(target, "mine") : this.decisions.discard([target]),
      ),
    keepMine: (given: Given) => this.decisions.resolve(this.hunk(given), "mine"),
    takeDraft: (given: Given) => this.decisions.resolve(this.hunk(given), "draft"),
    redoHunk: (given: Given) => this.decisions.resolve(this.hunk(given), "redo"),
    commentOnHunk: (given: Given) => this.comment(this.hunk(given)),
    fileActions: (given: Given) => this.pickFileAction(this.file(given)),
    revertAccept: () => this.decisions.revert(),
    finishUndo: (uri: vscode.Uri, version: number) => this.decisions.finishUndo(uri, version),
    undoDiscard: () => this.decisions.undoDiscard(),
    undo: () => this.decisions.undo(),
    runChecks: async () => {
      await this.edits.flush();
      await this.session.request("check", {});
    },
    checkFile: async (given: Given) => {
      await this.edits.flush();
      await this.session.request("check", { hunks: this.file(given).hunks.map((hunk) => hunk.id) });
    },
  };

  constructor(
    private readonly session: CurrentSession,
    private readonly store: ProposalStore,
    private readonly editors: ReviewEditors,
    private readonly edits: DraftEdits,
    private readonly decisions: Decisions,
    private readonly tasks: Tasks,
  ) {}

  private async acceptAll(setup: boolean): Promise<void> {
    if (this.editors.lacksFiles) {
      await this.editors.openAll();
      const text =
        "The draft gained files after you opened this review. They are in it now, and nothing was accepted.";
      void vscode.window.showWarningMessage(text);
    } else if (this.store.files.length || setup) {
      await this.decisions.accept(allHunks(this.store), { all: true, setup });
    }
  }

  private async comment({ file, hunk }: Target): Promise<void> {
    const text = await vscode.window.showInputBox({
      title: `Galley: Comment on ${escapeMarkup(baseName(file.path))}:${hunk.newLine}`,
      placeHolder: "What should be different about this hunk?",
      ignoreFocusOut: true,
    });
    if (!text?.trim()) return;
    const quoted = `About this hunk of ${file.path}:\n\`\`\`diff\n${hunk.diff}\`\`\``;
    await this.tasks.send({ task: `${text}\n\n${quoted}`, mode: "edit" });
  }

  private async pickFileAction(file: ProposedFile): Promise<void> {
    const item = (label: string, command: string, argument: Given) => ({ label, command, argument });
    const operations = targetsIn(file).filter(({ hunk }) => hunk.kind === "rename" || hunk.kind === "mode");
    const items = [
      item("Accept File", "acceptFile", file.path),
      item("Discard File", "discardFile", file.path),
      ...operations.flatMap((target) => [
        item(`Accept Only the ${subjectOf(file, target.hunk)}`, "acceptHunk", target),
        item(`Discard Only the ${subjectOf(file, target.hunk)}`, "discardHunk", target),
      ]),
      item("Run Checks on This File's Hunks Alone", "checkFile", file.path),
    ];
    const chosen = await vscode.window.showQuickPick(items, { title: escapeMarkup(labelOf(file.uri)) });
    if (chosen) await vscode.commands.executeCommand(`galley.${chosen.command}`, chosen.argument);
  }

  /** From the keyboard, the cursor then moves on to the next hunk. */
  private async decideHunk(given: Given, action: (target: Target) => Promise<void>): Promise<void> {
    if (!given) await this.edits.flush();
    const target = this.hunk(given);
    const index = allHunks(this.store).findIndex(({ hunk }) => hunk.id === target.hunk.id);
    const isInline = !this.editors.isInReview();
    await action(target);
    const rest = allHunks(this.store);
    const next = rest[index % rest.length];
    if (!given && next) await this.editors.reveal(next, isInline);
  }

  /** A thread's button steps from its own hunk, and a key from the cursor. */
  private async step(given: Given, step: 1 | -1): Promise<void> {
    this.store.requireFiles();
    const all = allHunks(this.store);
    const from = isTarget(given) ? all.findIndex(({ hunk }) => hunk.id === given.hunk.id) : -1;
    const target = from < 0 ? neighbour(this.store, step) : all.at((from + step) % all.length);
    const isInline = !this.editors.isInReview() && (from >= 0 || fileAtCursor(this.store) !== undefined);
    if (target) await this.editors.reveal(target, isInline);
  }

  private hunk(given: Given): Target {
    const target = isTarget(given) ? given : hunkAtCursor(this.store);
    if (!target) throw new Error("Put the cursor on a hunk of the proposal first.");
    return { file: target.file, hunk: target.hunk };
  }

  private file(given: Given): ProposedFile {
    const named = isTarget(given) ? given.file.path : given;
    const { store } = this;
    const file =
      typeof named === "string" ? store.file(named) : named ? store.fileAt(named) : fileAtCursor(store);
    if (file) return file;
    // A button of a file that has just left the proposal was clicked twice.
    throw given
      ? new vscode.CancellationError()
      : new Error("Put the cursor in a file of the proposal first.");
  }
}

function isTarget(given: Given): given is Target {
  return typeof given === "object" && "hunk" in given;
}

function targetsIn(file: ProposedFile): Target[] {
  return file.hunks.map((hunk) => ({ file, hunk }));
}
