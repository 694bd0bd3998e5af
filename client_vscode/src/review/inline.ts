/**
 * Shows pending hunks in a file's ordinary editor, without changing its text.
 *
 * Decorations mark the lines. The proposed code and its buttons are a comment thread, since that is the only way
 * that VS Code's API can put several lines between those of a document.
 */

import * as vscode from "vscode";

import type { ProposedFile, ProposedHunk } from "../protocol";
import type { CurrentSession } from "../session/current";
import { CONFLICT, SENSITIVE, count, subjectOf } from "../wording";
import { hunkRange, type Target } from "./cursor";
import type { ProposalStore } from "./store";
import { labelOf } from "./uris";

const LONG_LINE = 60;

/** A menu passes its thread to the command, so a thread is also a target. */
type Thread = vscode.CommentThread & Target;

export class InlineHunks {
  private readonly controller = vscode.comments.createCommentController("galley", "Galley");
  private threads = new Map<string, Thread>();
  private readonly marks = {
    removed: mark("editorGutter.deletedBackground", "diffEditor.removedLineBackground"),
    inserted: mark("editorGutter.addedBackground"),
    conflict: mark("editorWarning.foreground", "galley.conflictBackground"),
  };

  constructor(
    private readonly session: CurrentSession,
    private readonly store: ProposalStore,
  ) {}

  register(): vscode.Disposable {
    const draw = () => this.draw();
    let wasRunning = false;
    return vscode.Disposable.from(
      this.controller,
      ...Object.values(this.marks),
      this.store.onChanged(draw),
      this.session.onActivityChanged(() => {
        if (wasRunning !== (wasRunning = this.session.state?.running ?? false)) draw();
      }),
      vscode.window.onDidChangeVisibleTextEditors(draw),
      vscode.window.tabGroups.onDidChangeTabs(draw),
      // A thread keeps the colours that it was drawn in.
      vscode.window.onDidChangeActiveColorTheme(draw),
    );
  }

  private draw(): void {
    const earlier = this.threads;
    this.threads = new Map();
    const editors = vscode.window.visibleTextEditors;
    // A thread shows in every editor of its file, and would push a diff's left side out of line.
    const inDiffs = new Set(
      editors
        .filter(({ document }) => document.uri.scheme !== "file")
        .map(({ document }) => this.store.fileAt(document.uri)),
    );
    for (const editor of editors) {
      const { document } = editor;
      const file = this.store.fileAt(document.uri);
      const isOrdinary = isInOwnTab(document);
      const hunks = file?.hunks ?? [];
      for (const [name, type] of Object.entries(this.marks)) {
        // A diff colours its ordinary hunks itself.
        const marked = hunks.filter((hunk) => markOf(hunk) === name && (isOrdinary || hunk.conflict));
        editor.setDecorations(
          type,
          marked.map((hunk) => hunkRange(hunk, document)),
        );
      }
      if (!file || !isOrdinary || inDiffs.has(file)) continue;
      for (const hunk of hunks) this.show(document, { file, hunk }, earlier);
    }
    for (const [key, thread] of earlier) if (!this.threads.has(key)) thread.dispose();
  }

  private show(document: vscode.TextDocument, target: Target, earlier: Map<string, Thread>): void {
    const { file, hunk } = target;
    const body = describe(file, hunk, document.languageId);
    const key = JSON.stringify([document.uri, hunk.id, body.value, vscode.window.activeColorTheme.kind]);
    const known = this.threads.get(key) ?? earlier.get(key);
    // A new thread pushes lines down, which should not happen at each edit of a run while the user is typing.
    if (!known && this.session.state?.running) return;
    const lines = hunkRange(hunk, document);
    const anchor = hunk.kind === "lines" ? lines.end : lines.start;
    const range = new vscode.Range(anchor, anchor);
    const thread = known ?? this.create(document.uri, range, target, body);
    if (!thread.range.isEqual(range)) thread.range = range;
    const place = file.hunks.length > 1 ? ` · ${file.hunks.indexOf(hunk) + 1} of ${file.hunks.length}` : "";
    const label = `${hunk.conflict ? "Conflict" : "Galley"}${place}`;
    if (thread.label !== label) thread.label = label;
    this.threads.set(key, Object.assign(thread, target));
  }

  private create(uri: vscode.Uri, range: vscode.Range, { file, hunk }: Target, body: vscode.MarkdownString) {
    const comment = { body, mode: vscode.CommentMode.Preview, author: { name: heading(file, hunk) } };
    const thread = this.controller.createCommentThread(uri, range, [comment]);
    thread.contextValue = hunk.conflict ? "conflict" : "hunk";
    thread.canReply = false;
    thread.collapsibleState = vscode.CommentThreadCollapsibleState.Expanded;
    return thread;
  }
}

/** Whether a real file is visible in a tab of its own, and not only as the left side of a diff. */
function isInOwnTab({ uri }: vscode.TextDocument): boolean {
  return (
    uri.scheme === "file" &&
    vscode.window.tabGroups.all.some(
      ({ activeTab }) =>
        activeTab?.input instanceof vscode.TabInputText && activeTab.input.uri.toString() === uri.toString(),
    )
  );
}

function mark(colour: string, background?: string): vscode.TextEditorDecorationType {
  return vscode.window.createTextEditorDecorationType({
    isWholeLine: true,
    backgroundColor: background && new vscode.ThemeColor(background),
    borderColor: new vscode.ThemeColor(colour),
    borderStyle: "solid",
    borderWidth: background ? "0 0 0 2px" : "0 0 1px 0",
    overviewRulerColor: new vscode.ThemeColor(colour),
    overviewRulerLane: vscode.OverviewRulerLane.Left,
  });
}

function markOf({ conflict, removed, added }: ProposedHunk): string {
  return conflict ? "conflict" : removed ? "removed" : added ? "inserted" : "";
}

function heading(file: ProposedFile, hunk: ProposedHunk): string {
  const { kind, line, removed, added } = hunk;
  if (hunk.conflict) return "The draft's version";
  if (kind === "rename") return "Rename this file to";
  if (kind === "file" && file.change === "delete") return "Delete this file";
  if (kind !== "lines") return subjectOf(file, hunk);
  if (!removed) return `Add ${count(added, "line")}${line === 1 ? " above line 1" : ""}`;
  return `${added ? "Replace" : "Remove"} ${count(removed, "line")}${added ? " with" : ""}`;
}

function describe(file: ProposedFile, hunk: ProposedHunk, language: string): vscode.MarkdownString {
  const note = hunk.conflict ? CONFLICT : hunk.sensitive ? SENSITIVE : "";
  // `appendText` would make its spaces unbreakable.
  const body = new vscode.MarkdownString(note);
  const added = hunk.diff.split("\n").filter((line) => line.startsWith("+"));
  const code =
    hunk.kind === "rename"
      ? labelOf(file.uri)
      : added
          .map((line) => line.slice(1).trimEnd())
          .join("\n")
          .trimEnd();
  // The fence is longer than any run of backticks in the code, so none of it can become Markdown.
  const fence = "`".repeat(3 + Math.max(0, ...(code.match(/`+/g) ?? []).map((run) => run.length)));
  // A scroll bar for long lines is drawn over the last line, so that one is left blank.
  const room = code.split("\n").some((line) => line.length > LONG_LINE) ? "\n\u00a0" : "";
  if (hunk.kind === "mode") return body.appendMarkdown("\n\n").appendText(hunk.diff);
  return code ? body.appendMarkdown(`\n\n${fence}${language}\n${code}${room}\n${fence}`) : body;
}
