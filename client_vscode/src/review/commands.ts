/** What the user can do with the proposal. Each command forwards one request, and the server decides. */

import * as vscode from "vscode";

import type { Tasks } from "../tasks/tasks";
import { setContext, type Handlers } from "../commands";
import { confirm, escapeMarkup } from "../notifications";
import type { Commands, Report } from "../protocol";
import type { CurrentSession } from "../session/current";
import { baseName, count } from "../wording";
import { allHunks, fileAtCursor, hunkAtCursor, neighbour, type HunkTarget, type Target } from "./cursor";
import type { ReviewEditors } from "./editors";
import type { ProposalStore } from "./store";

const MESSAGE_MILLISECONDS = 5000;

/** A lens or a row of the tree gives a target. An editor's menu gives an address, and a key gives nothing. */
type Given = Target | vscode.Uri | undefined;

export class Review {
  readonly commands: Handlers = {
    review: async () => {
      await this.store.refresh();
      await this.editors.openAll();
    },
    openDiff: (where: { path: string; line?: number; preserveFocus?: boolean }) => {
      const file = this.store.file(where.path);
      return (
        file && this.editors.openFile(file, where.line ?? file.hunks[0]?.newLine ?? 1, where.preserveFocus)
      );
    },
    nextHunk: () => this.reveal(neighbour(this.store.proposal, 1)),
    previousHunk: () => this.reveal(neighbour(this.store.proposal, -1)),
    acceptAll: () => this.acceptAll(),
    acceptFile: (given: Given) => this.accept(this.hunksOfFile(given)),
    acceptHunk: (given: Given) => this.settle(given, ({ hunk }) => this.accept([hunk.id])),
    discardAll: async () => {
      const files = count(this.store.requireFiles().length, "file");
      await confirm(`Discard the draft's changes to ${files}?`, "Your own files do not change.", "Discard");
      await this.discard();
    },
    discardFile: (given: Given) => this.discard(this.hunksOfFile(given)),
    discardHunk: (given: Given) => this.settle(given, ({ hunk }) => this.discard([hunk.id])),
    keepMine: (given: Given) => this.resolve(given, "mine"),
    takeDraft: (given: Given) => this.resolve(given, "draft"),
    redoHunk: (given: Given) => this.resolve(given, "redo"),
    commentOnHunk: (given: Given) => this.comment(this.hunk(given)),
    revertAccept: () => this.change(() => this.session.request("revert", {})),
    runChecks: () => this.session.request("check", {}),
    checkFile: (given: Given) => this.session.request("check", { hunks: this.hunksOfFile(given) }),
  };

  constructor(
    private readonly session: CurrentSession,
    private readonly store: ProposalStore,
    private readonly editors: ReviewEditors,
    private readonly tasks: Tasks,
  ) {}

  private async acceptAll(): Promise<void> {
    if (this.editors.lacksFiles) {
      await this.editors.openAll();
      const text =
        "The draft gained files after you opened this review. They are in it now, and nothing was accepted.";
      void vscode.window.showWarningMessage(text);
    } else {
      await this.accept();
    }
  }

  private async accept(hunks?: string[]): Promise<void> {
    const { revision } = this.store.proposal;
    await this.change(() => this.session.request("apply", { revision, ...(hunks && { hunks }) }));
    setContext("hasAccepted", true);
  }

  private async discard(hunks?: string[]): Promise<void> {
    await this.session.request("discard", hunks ? { hunks } : {});
    await this.store.refresh();
  }

  private async resolve(given: Given, take: Commands["resolve"][0]["take"]): Promise<void> {
    await this.session.request("resolve", { hunk: this.hunk(given).hunk.id, take });
    await this.store.refresh();
  }

  private async comment({ file, hunk }: HunkTarget): Promise<void> {
    const text = await vscode.window.showInputBox({
      title: `Galley: Comment on ${escapeMarkup(baseName(file.path))}:${hunk.newLine}`,
      placeHolder: "What should be different about this hunk?",
      ignoreFocusOut: true,
    });
    if (!text?.trim()) return;
    await this.tasks.send(
      `${text}\n\nAbout this hunk of ${file.path}:\n\`\`\`diff\n${hunk.diff}\`\`\``,
      "edit",
    );
  }

  /** From the keyboard, the cursor then moves on to the next hunk. */
  private async settle(given: Given, action: (target: HunkTarget) => Promise<void>): Promise<void> {
    const target = this.hunk(given);
    const index = allHunks(this.store.proposal).findIndex(({ hunk }) => hunk.id === target.hunk.id);
    await action(target);
    const rest = allHunks(this.store.proposal);
    if (!given && rest.length) await this.reveal(rest[index % rest.length]);
  }

  private async reveal(target: HunkTarget | undefined): Promise<void> {
    this.store.requireFiles();
    if (target) await this.editors.openFile(target.file, target.hunk.newLine);
  }

  private change(request: () => Promise<Report>): Promise<void> {
    return this.editors.withFewNewTabs(async () => {
      tell(await request());
      await this.store.refresh();
    });
  }

  private hunk(given: Given): HunkTarget {
    if (isTarget(given) && given.hunk) return { file: given.file, hunk: given.hunk };
    const target = hunkAtCursor(this.store.proposal);
    if (!target) throw new Error("Put the cursor on a hunk of the proposal first.");
    return target;
  }

  private hunksOfFile(given: Given): string[] {
    const { proposal } = this.store;
    const file = isTarget(given) ? given.file : given ? this.store.file(given.query) : fileAtCursor(proposal);
    if (!file) throw new Error("Put the cursor in a file of the proposal first.");
    return file.hunks.map((hunk) => hunk.id);
  }
}

function isTarget(given: Given): given is Target {
  return given !== undefined && "file" in given;
}

function tell({ pending, unsaved, message }: Report): void {
  if (pending.length || unsaved.length) void vscode.window.showWarningMessage(escapeMarkup(message));
  else vscode.window.setStatusBarMessage(`$(check) ${escapeMarkup(message)}`, MESSAGE_MILLISECONDS);
}
