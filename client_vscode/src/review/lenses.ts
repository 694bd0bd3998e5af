/** The row of actions above each hunk, on the proposed side of a diff. */

import * as vscode from "vscode";

import type { ProposedFile, ProposedHunk } from "../protocol";
import { CONFLICT, SENSITIVE, subjectOf } from "../wording";
import { hunkRange, type Target } from "./cursor";
import type { ProposalStore } from "./store";
import { DRAFT } from "./uris";

type Action = [title: string, command: string, tooltip: string];

export function hunkLenses(store: ProposalStore): vscode.Disposable {
  return vscode.languages.registerCodeLensProvider(
    { scheme: DRAFT },
    {
      // Each event puts off the redraw that an earlier one asked for.
      onDidChangeCodeLenses: store.onFilesChanged,
      provideCodeLenses(document) {
        const file = store.fileAt(document.uri);
        return file ? lenses(document, file) : [];
      },
    },
  );
}

/** The first row also has the file's actions. A rename or a mode change is in their menu, as it has no lines. */
function lenses(document: vscode.TextDocument, file: ProposedFile): vscode.CodeLens[] {
  const withLines = file.hunks.filter(({ kind }) => kind === "lines" || kind === "file");
  return (withLines.length ? withLines : file.hunks.slice(0, 1)).flatMap((hunk, index) => {
    const { start } = hunkRange(hunk, document);
    const target: Target = { file, hunk };
    const actions = [...hunkActions(file, hunk), ...(index ? [] : fileActions(file))];
    return actions.map(
      ([title, command, tooltip]) =>
        new vscode.CodeLens(new vscode.Range(start, start), {
          // VS Code drops an ordinary space after an icon.
          title: title.replace(") ", ")\u00a0"),
          tooltip,
          command: command && `galley.${command}`,
          arguments: [target],
        }),
    );
  });
}

function hunkActions(file: ProposedFile, hunk: ProposedHunk): Action[] {
  if (hunk.conflict) {
    return [
      ["$(warning) Conflict", "", CONFLICT],
      ["Keep Mine", "keepMine", "Discard the draft's change here"],
      ["Take Draft", "takeDraft", "Make the draft's side an ordinary hunk, which you can then accept"],
      ["Redo", "redoHunk", "Ask Galley to make its change again, on top of your text"],
    ];
  }
  const warning: Action[] = hunk.sensitive ? [["$(shield) Sensitive", "", SENSITIVE]] : [];
  return [
    ...warning,
    [`$(check) Accept ${subjectOf(file, hunk)}`.trim(), "acceptHunk", "Apply this hunk to your file"],
    ["$(close) Discard", "discardHunk", "Drop this hunk from the draft"],
    ["$(comment) Comment", "commentOnHunk", "Tell Galley what to change about it"],
  ];
}

function fileActions({ hunks }: ProposedFile): Action[] {
  const accept: Action = ["Accept File", "acceptFile", "Apply all of this file's changes"];
  const canAccept = hunks.length > 1 && !hunks.some((hunk) => hunk.conflict || hunk.sensitive);
  return [...(canAccept ? [accept] : []), ["$(ellipsis)", "fileActions", "More actions for this file"]];
}
