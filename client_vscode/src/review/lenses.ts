/** The row of actions above each hunk. */

import * as vscode from "vscode";

import type { ProposedHunk, ProposedFile } from "../protocol";
import { DRAFT } from "./uris";
import type { Target } from "./cursor";
import type { ProposalStore } from "./store";

export const SENSITIVE =
  "This changes Galley's settings, a file that runs without being asked, or a link that leaves the " +
  "workspace. Accept All passes it over.";
export const CONFLICT = "You and the draft changed the same lines. Your text stands until you choose.";

type Action = [title: string, command: string, tooltip: string];

export function hunkLenses(store: ProposalStore): vscode.Disposable {
  return vscode.languages.registerCodeLensProvider(
    { scheme: DRAFT },
    {
      onDidChangeCodeLenses: store.onChanged,
      provideCodeLenses(document) {
        const file = store.file(document.uri.query);
        return file?.hunks.flatMap((hunk) => lenses(document, file, hunk)) ?? [];
      },
    },
  );
}

function lenses(document: vscode.TextDocument, file: ProposedFile, hunk: ProposedHunk): vscode.CodeLens[] {
  const line = Math.min(hunk.newLine, document.lineCount) - 1;
  const target: Target = { file, hunk };
  return actions(file, hunk).map(
    ([title, command, tooltip]) =>
      new vscode.CodeLens(new vscode.Range(line, 0, line, 0), {
        // An ordinary space after an icon is dropped.
        title: title.replace(") ", ")\u00a0"),
        tooltip,
        command: command && `galley.${command}`,
        arguments: [target],
      }),
  );
}

function actions(file: ProposedFile, hunk: ProposedHunk): Action[] {
  if (hunk.conflict) {
    return [
      ["$(warning) Conflict", "", CONFLICT],
      ["Keep Mine", "keepMine", "Discard the draft's change here"],
      ["Take Draft", "takeDraft", "Make the draft's side an ordinary hunk, which you can then accept"],
      ["Redo", "redoHunk", "Ask Galley to make its change again, on top of your text"],
    ];
  }
  const what = subject(file, hunk);
  const warning: Action[] = hunk.sensitive ? [["$(shield) Sensitive", "", SENSITIVE]] : [];
  return [
    ...warning,
    [`$(check) Accept${what}`, "acceptHunk", "Apply this hunk to your file"],
    [`$(close) Discard${what}`, "discardHunk", "Drop this hunk from the draft"],
    ["$(comment) Comment", "commentOnHunk", "Tell Galley what to change about it"],
  ];
}

/** A file operation shares its line with other hunks, so its actions name it. */
function subject(file: ProposedFile, hunk: ProposedHunk): string {
  if (hunk.kind === "file")
    return { create: " New File", delete: " Deletion", edit: " File", rename: " File" }[file.change];
  return { lines: "", rename: " Rename", mode: " Mode Change" }[hunk.kind];
}
