/** The tabs of a review: the multi-file diff, and the diff of one file. */

import * as vscode from "vscode";

import { setContext } from "../commands";
import { escapeMarkup } from "../notifications";
import type { ProposedFile } from "../protocol";
import { baseName } from "../wording";
import { DRAFT, isSide, sides } from "./uris";
import type { ProposalStore } from "./store";

const TITLE = "Galley Proposal";
const MAX_NEW_TABS = 3;
const LISTED = "filesInReview";

export class ReviewEditors {
  constructor(
    private readonly store: ProposalStore,
    private readonly storage: vscode.Memento,
  ) {}

  register(): vscode.Disposable {
    setContexts();
    return vscode.Disposable.from(
      this.store.onChanged(() => this.closeFinished()),
      vscode.window.onDidChangeActiveTextEditor(setContexts),
      vscode.window.tabGroups.onDidChangeTabs(setContexts),
      vscode.window.tabGroups.onDidChangeTabGroups(setContexts),
    );
  }

  /** A multi-file diff cannot take more files once it is open. */
  get lacksFiles(): boolean {
    const listed = new Set(this.storage.get<string[]>(LISTED));
    return tabs().some(isOverview) && this.store.proposal.files.some((file) => !listed.has(file.path));
  }

  async openAll(): Promise<void> {
    const files = this.store.requireFiles();
    await vscode.window.tabGroups.close(tabs().filter(isOverview), true);
    void this.storage.update(
      LISTED,
      files.map((file) => file.path),
    );
    const resources = files.map((file) => [sides(file)[1], ...sides(file)]);
    await vscode.commands.executeCommand("vscode.changes", TITLE, resources);
    // As a preview, it would give way to the first file opened from the tree.
    await vscode.commands.executeCommand("workbench.action.keepEditor");
  }

  /** `line` counts from 1, in the draft's text. */
  async openFile(file: ProposedFile, line: number, preserveFocus = false): Promise<void> {
    const options: vscode.TextDocumentShowOptions = {
      selection: new vscode.Range(line - 1, 0, line - 1, 0),
      preview: true,
      preserveFocus,
    };
    const title = `${escapeMarkup(baseName(file.path))} (Proposal)`;
    await vscode.commands.executeCommand("vscode.diff", ...sides(file), title, options);
  }

  /** VS Code opens a tab for each file that an edit touches. A few are useful, since undo starts from one. */
  async withFewNewTabs(change: () => Promise<void>): Promise<void> {
    const before = new Set(tabs().map(fileOf));
    const { files } = this.store.proposal;
    await change();
    const touched = new Set(
      [...files, ...this.store.proposal.files].map(({ uri }) => vscode.Uri.parse(uri).toString()),
    );
    const opened = tabs().filter(
      (tab) => !tab.isDirty && touched.has(fileOf(tab)) && !before.has(fileOf(tab)),
    );
    await vscode.window.tabGroups.close(opened.slice(0, -MAX_NEW_TABS), true);
  }

  private closeFinished(): void {
    const finished = tabs().filter((tab) =>
      tab.input instanceof vscode.TabInputTextDiff
        ? tab.input.modified.scheme === DRAFT && !this.store.file(tab.input.modified.query)
        : isOverview(tab) && !this.store.proposal.files.length,
    );
    if (finished.length) void vscode.window.tabGroups.close(finished, true);
  }
}

/** The keys and the buttons of a review hold only inside one. */
function setContexts(): void {
  const uri = vscode.window.activeTextEditor?.document.uri;
  const tab = vscode.window.tabGroups.activeTabGroup.activeTab;
  setContext("inDiff", uri !== undefined && isSide(uri));
  setContext("inOverview", tab !== undefined && isOverview(tab));
}

function tabs(): vscode.Tab[] {
  return vscode.window.tabGroups.all.flatMap((group) => group.tabs);
}

function fileOf({ input }: vscode.Tab): string {
  return input instanceof vscode.TabInputText ? input.uri.toString() : "";
}

/** The stable API has no type for a multi-file diff's tab. */
function isOverview(tab: vscode.Tab): boolean {
  return tab.label.startsWith(TITLE) && !(tab.input instanceof vscode.TabInputText);
}
