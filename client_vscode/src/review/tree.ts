/** The Proposal view: the checks' state, then each changed file with its hunks. */

import * as vscode from "vscode";

import type { CheckStatus, ProposedHunk, Proposal, ProposedFile, Verdict } from "../protocol";
import { VERDICTS, baseName, count, folderName } from "../wording";
import { DRAFT, sides } from "./uris";
import type { Target } from "./cursor";
import { checkUri } from "./documents";
import { CONFLICT, SENSITIVE } from "./lenses";
import { lineCounts, type ProposalStore } from "./store";

const { None, Collapsed, Expanded } = vscode.TreeItemCollapsibleState;
/** With more files than this, they start folded. */
const FEW_FILES = 5;

const VERDICT_ICONS: Record<Verdict, [icon: string, colour?: string]> = {
  passed: ["pass-filled", "testing.iconPassed"],
  failed: ["error", "testing.iconFailed"],
  stale: ["history", "list.warningForeground"],
  commands: ["terminal"],
  untested: ["circle-large-outline"],
};

const DECORATIONS: Record<ProposedFile["change"], [badge: string, tooltip: string, colour: string]> = {
  edit: ["M", "Edited", "gitDecoration.modifiedResourceForeground"],
  create: ["A", "Created", "gitDecoration.addedResourceForeground"],
  delete: ["D", "Deleted", "gitDecoration.deletedResourceForeground"],
  rename: ["R", "Renamed", "gitDecoration.renamedResourceForeground"],
};

/** A menu passes its row to the command, so a row is also a target. */
type Row = Pick<vscode.TreeItem, keyof vscode.TreeItem> & Partial<Target> & { children?: () => Row[] };

export function proposalTree(store: ProposalStore): vscode.Disposable {
  const changed = new vscode.EventEmitter<undefined>();
  const view = vscode.window.createTreeView<Row>("galley.proposal", {
    treeDataProvider: {
      onDidChangeTreeData: changed.event,
      getTreeItem: (row) => row,
      getChildren: (row) => (row ? row.children?.() : rows(store.proposal)),
    },
  });
  return vscode.Disposable.from(
    view,
    vscode.window.registerFileDecorationProvider({
      onDidChangeFileDecorations: changed.event,
      provideFileDecoration(uri) {
        const file = uri.scheme === DRAFT ? store.file(uri.query) : undefined;
        return file && decoration(file);
      },
    }),
    store.onChanged(() => changed.fire(undefined)),
  );
}

function rows(proposal: Proposal): Row[] {
  const { files } = proposal;
  return files.length ? [verdictRow(proposal), ...files.map((file) => fileRow(file, files.length))] : [];
}

function verdictRow({ verdict, evidence, checks, problems, ignored }: Proposal): Row {
  const children: Row[] = [
    ...checks.map(checkRow),
    ...problems.map(({ path, line, message }) => ({
      label: firstLine(message),
      description: `${path}:${line}`,
      tooltip: message,
      iconPath: icon("error", "list.errorForeground"),
      command: { title: "Open", command: "galley.openPath", arguments: [{ path, line }] },
    })),
  ];
  if (ignored.length) {
    children.push({
      label: "Ignored paths",
      description: ignored.slice(0, 5).join(", "),
      tooltip: `Commands wrote to these. They are never proposed, so you may have to repeat an install:\n${ignored.join("\n")}`,
      iconPath: icon("info"),
    });
  }
  const needsAttention = verdict === "failed" || verdict === "commands" || problems.length > 0;
  return {
    id: `verdict ${needsAttention}`,
    label: VERDICTS[verdict],
    description: [
      problems.length && count(problems.length, "new problem"),
      ignored.length && count(ignored.length, "ignored path"),
    ]
      .filter(Boolean)
      .join(", "),
    tooltip: evidence,
    iconPath: icon(...VERDICT_ICONS[verdict]),
    contextValue: "verdict",
    collapsibleState: !children.length ? None : needsAttention ? Expanded : Collapsed,
    children: () => children,
  };
}

function checkRow(check: CheckStatus): Row {
  const result = check.exitCode === null ? "untested" : check.exitCode ? "failed" : "passed";
  const state = check.stale ? "stale" : check.configured ? result : "commands";
  const words =
    state !== "commands" ? state : check.exitCode === null ? "no result" : `exit status ${check.exitCode}`;
  return {
    label: firstLine(check.command),
    description: check.hunks ? `${words}, on ${count(check.hunks.length, "hunk")} only` : words,
    tooltip: check.command,
    iconPath: icon(...VERDICT_ICONS[state]),
    command: { title: "Show Output", command: "vscode.open", arguments: [checkUri(check)] },
  };
}

function fileRow(file: ProposedFile, among: number): Row {
  const hasConflict = file.hunks.some((hunk) => hunk.conflict);
  const sensitive = file.hunks.some((hunk) => hunk.sensitive);
  return {
    file,
    id: `file ${hasConflict} ${file.path}`,
    label: baseName(file.path),
    description: [folderName(file.path), counts(file.hunks), sensitive && "sensitive"]
      .filter(Boolean)
      .join("  "),
    tooltip: file.change === "rename" ? `${file.oldPath} → ${file.path}` : file.path,
    resourceUri: sides(file)[1],
    iconPath: vscode.ThemeIcon.File,
    contextValue: "file",
    collapsibleState: hasConflict || (among <= FEW_FILES && file.hunks.length > 1) ? Expanded : Collapsed,
    command: open(file),
    children: () => file.hunks.map((hunk) => hunkRow(file, hunk)),
  };
}

function hunkRow(file: ProposedFile, hunk: ProposedHunk): Row {
  const notes = [
    hunk.conflict && CONFLICT,
    hunk.sensitive && SENSITIVE,
    hunk.origin && `From: ${hunk.origin}`,
  ];
  return {
    file,
    hunk,
    id: `hunk ${hunk.id} ${file.path}`,
    label: hunkLabel(file, hunk),
    description: hunk.conflict ? "conflict" : counts([hunk]),
    tooltip: [...notes, hunk.diff.slice(0, 1000)].filter(Boolean).join("\n\n"),
    iconPath: hunk.conflict
      ? icon("warning", "list.warningForeground")
      : icon(hunk.sensitive ? "shield" : "diff"),
    contextValue: hunk.conflict ? "conflict" : "hunk",
    command: open(file, hunk.newLine),
  };
}

function hunkLabel(file: ProposedFile, hunk: ProposedHunk): string {
  if (hunk.kind === "lines") return `Line ${hunk.newLine}`;
  return hunk.diff.startsWith("@@") ? DECORATIONS[file.change][1] : firstLine(hunk.diff);
}

function decoration(file: ProposedFile): vscode.FileDecoration {
  const [badge, tooltip, colour] = file.hunks.some((hunk) => hunk.conflict)
    ? ["!", "Conflict", "list.warningForeground"]
    : DECORATIONS[file.change];
  return new vscode.FileDecoration(badge, tooltip, new vscode.ThemeColor(colour));
}

function open(file: ProposedFile, line?: number): vscode.Command {
  const argument = { path: file.path, line, preserveFocus: true };
  return { title: "Open Diff", command: "galley.openDiff", arguments: [argument] };
}

function counts(hunks: ProposedHunk[]): string {
  const { added, removed } = lineCounts(hunks);
  return [added && `+${added}`, removed && `−${removed}`].filter(Boolean).join(" ");
}

function icon(name: string, colour?: string): vscode.ThemeIcon {
  return new vscode.ThemeIcon(name, colour ? new vscode.ThemeColor(colour) : undefined);
}

function firstLine(text: string): string {
  return text.split("\n", 1)[0] ?? "";
}
