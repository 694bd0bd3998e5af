/** Opens and closes the tabs of a review: the multi-file diff, the diff of one file, and the file itself. */

import * as vscode from "vscode";

import { setContext } from "../commands";
import { escapeMarkup, showingErrors } from "../notifications";
import type { ProposedFile, ProposedHunk } from "../protocol";
import { CHANGES, baseName } from "../wording";
import { hunkRange, type Target } from "./cursor";
import type { DraftEdits } from "./draftEdits";
import type { ProposalStore } from "./store";
import { DRAFT, draftUri, fileKey, originalUri, overviewUris, realUri } from "./uris";

const TITLE = "Galley Proposal";
const MAX_NEW_TABS = 3;
const LISTED = "filesInReview";

export class ReviewEditors {
  constructor(
    private readonly store: ProposalStore,
    private readonly edits: DraftEdits,
    private readonly storage: vscode.Memento,
  ) {}

  register(): vscode.Disposable {
    const setContexts = () => this.setContexts();
    setContexts();
    return vscode.Disposable.from(
      this.store.onChanged(() => {
        setContexts();
        // The user may have deleted the last change only to type another.
        if (!this.edits.edited) void showingErrors(() => this.closeFinished());
      }),
      vscode.window.onDidChangeActiveTextEditor(setContexts),
      vscode.window.tabGroups.onDidChangeTabs(setContexts),
      vscode.window.tabGroups.onDidChangeTabGroups(setContexts),
    );
  }

  /** Whether the proposal has files that the open multi-file diff does not. It cannot change its files. */
  get lacksFiles(): boolean {
    return tabs().some(isOverview) && this.store.files.some((file) => !this.listed.includes(file.path));
  }

  isInOverview(): boolean {
    const tab = activeTab();
    return tab !== undefined && isOverview(tab);
  }

  isInReview(): boolean {
    const tab = activeTab();
    return tab !== undefined && (isOverview(tab) || draftIn(tab) !== undefined);
  }

  async openAll(): Promise<void> {
    const files = this.store.requireFiles();
    await vscode.window.tabGroups.close(tabs().filter(isOverview), true);
    void this.storage.update(
      LISTED,
      files.map((file) => file.path),
    );
    const resources = files.map((file) => [draftUri(file), ...overviewUris(file)]);
    await vscode.commands.executeCommand("vscode.changes", TITLE, resources);
    // As a preview, it would be replaced by the next file that is opened.
    await vscode.commands.executeCommand("workbench.action.keepEditor");
  }

  /** `line` counts from 1, in the draft's text. */
  async openDiff(file: ProposedFile, line = draftLine(file.hunks[0])): Promise<void> {
    const options = { selection: new vscode.Range(line - 1, 0, line - 1, 0), preview: true };
    const change = CHANGES[file.change] && `, ${CHANGES[file.change]}`;
    const title = `${escapeMarkup(baseName(file.path))} (Proposal${change})`;
    await vscode.commands.executeCommand("vscode.diff", originalUri(file), draftUri(file), title, options);
  }

  /** Opens the file's own diff, with the cursor in the real file. */
  async openLeftSide(file: ProposedFile, selection: vscode.Selection): Promise<void> {
    const above = file.hunks.findLast((hunk) => hunk.line <= selection.active.line + 1);
    await this.openDiff(file, selection.active.line + 1 + (above ? above.newLine - above.line : 0));
    const isLeft = ({ document, viewColumn }: vscode.TextEditor) =>
      document.uri.toString() === realUri(file).toString() && viewColumn === undefined;
    for (const editor of vscode.window.visibleTextEditors.filter(isLeft)) editor.selection = selection;
    await vscode.commands.executeCommand("workbench.action.compareEditor.focusSecondarySide");
  }

  /**
   * Closes the tabs that show a proposed side alone, since they look like the real file's. The active one gives way to
   * the file's diff. Closing an unsaved one would ask, so one that a key may reach meanwhile stays too.
   */
  async closeLoneDrafts(): Promise<void> {
    const editor = vscode.window.activeTextEditor;
    const active = loneDraft(activeTab());
    const file = active && this.store.fileAt(active);
    // Line 1 is where VS Code opens a file that had no cursor.
    const line = editor?.selection.active.line;
    if (file) await this.openDiff(file, line ? line + 1 : undefined);
    const inUse = file ? undefined : editor?.document.uri.toString();
    await closeTabs((tab) => loneDraft(tab) !== undefined && fileOf(tab) !== inUse);
  }

  /** Goes to a hunk in its diff, or with `inline` in the real file, if there is one. */
  async reveal({ file, hunk }: Target, inline: boolean): Promise<void> {
    if (!inline || originalUri(file).scheme !== "file") return this.openDiff(file, draftLine(hunk));
    const document = await vscode.workspace.openTextDocument(realUri(file));
    const { start } = hunkRange(hunk, document);
    await vscode.window.showTextDocument(document, { selection: new vscode.Range(start, start) });
  }

  /** Shows a real file at a line, counted from 1. A notebook opens in its own editor. */
  async showFile(uri: vscode.Uri, line: number): Promise<void> {
    await vscode.commands.executeCommand("vscode.open", uri, {
      selection: new vscode.Range(line - 1, 0, line - 1, 0),
    });
  }

  /** Brings the tabs up to date after an accept or a discard. */
  async tidy(): Promise<void> {
    await this.closeFinished();
    if (this.isInOverview() && this.listed.some((path) => !this.store.file(path))) await this.openAll();
  }

  /** Runs an accept or a revert. VS Code opens a tab for each file that it edits, and this closes all but a few. */
  async withFewNewTabs(change: () => Promise<void>): Promise<void> {
    const before = new Set(tabs().map(fileOf));
    const { files } = this.store;
    await change();
    const touched = new Set([...files, ...this.store.files].map(({ uri }) => fileKey(uri)));
    const opened = tabs().filter(
      (tab) => !tab.isDirty && touched.has(fileOf(tab)) && !before.has(fileOf(tab)),
    );
    await vscode.window.tabGroups.close(opened.slice(MAX_NEW_TABS), true);
  }

  private get listed(): string[] {
    return this.storage.get(LISTED, []);
  }

  private async closeFinished(): Promise<void> {
    const isFinished = (tab: vscode.Tab) => {
      const draft = draftIn(tab);
      return draft ? !this.store.fileAt(draft) : isOverview(tab) && !this.store.files.length;
    };
    if (!tabs().some(isFinished)) return;
    await this.edits.markSaved();
    await closeTabs(isFinished);
  }

  /** The keys and the menus of a review apply only in a file that has hunks. */
  private setContexts(): void {
    const uri = vscode.window.activeTextEditor?.document.uri;
    setContext("inProposedFile", uri !== undefined && this.store.fileAt(uri) !== undefined);
    setContext("inOverview", this.isInOverview());
  }
}

function draftLine(hunk: ProposedHunk | undefined): number {
  return (hunk?.cells ?? hunk)?.newLine ?? 1;
}

function tabs(): vscode.Tab[] {
  return vscode.window.tabGroups.all.flatMap((group) => group.tabs);
}

async function closeTabs(isChosen: (tab: vscode.Tab) => boolean): Promise<void> {
  // It fails if another call has closed one of them meanwhile.
  await Promise.allSettled([vscode.window.tabGroups.close(tabs().filter(isChosen), true)]);
}

function activeTab(): vscode.Tab | undefined {
  return vscode.window.tabGroups.activeTabGroup.activeTab;
}

function fileOf({ input }: vscode.Tab): string {
  return input instanceof vscode.TabInputText ? input.uri.toString() : "";
}

function loneDraft(tab: vscode.Tab | undefined): vscode.Uri | undefined {
  return tab?.input instanceof vscode.TabInputText && !tab.isDirty ? draftIn(tab) : undefined;
}

function draftIn({ input }: vscode.Tab): vscode.Uri | undefined {
  const uri = input instanceof vscode.TabInputTextDiff ? input.modified : undefined;
  const shown = input instanceof vscode.TabInputText ? input.uri : uri;
  return shown?.scheme === DRAFT ? shown : undefined;
}

/** It goes by the title, since the stable API has no type for a multi-file diff's tab. */
function isOverview(tab: vscode.Tab): boolean {
  return tab.label.startsWith(TITLE) && !(tab.input instanceof vscode.TabInputText);
}
