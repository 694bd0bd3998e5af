/** The messages between the extension and its webview. */

import type { Mode, Proposal, ProposedFile, State, Update } from "../protocol";
import type { ServerState } from "../server/state";

export interface PastedImage {
  mediaType: string;
  data: string;
}

export interface FileSummary extends Pick<ProposedFile, "path" | "change"> {
  /** The path as VS Code shows it. Outside the first folder, the server's is absolute. */
  label: string;
  oldLabel: string;
  added: number;
  removed: number;
  conflicts: number;
  sensitive: boolean;
}

export interface ProposalSummary extends Pick<
  Proposal,
  "verdict" | "evidence" | "tone" | "details" | "setup"
> {
  files: FileSummary[];
}

export interface ViewState {
  server: ServerState;
  sessionId: string;
  session: State | undefined;
  /** The model of the next run, with its effort. */
  model: string;
  /** A message that the server has not taken yet, for example because it is still starting. */
  sending: string | undefined;
  /** The active file and selection. */
  context: string | undefined;
}

/** The only commands that the webview may run. */
export const VIEW_COMMANDS = [
  "review",
  "openDiff",
  "acceptAll",
  "acceptWithSetup",
  "acceptFile",
  "discardAll",
  "discardFile",
  "runChecks",
  "cancelRun",
  "chooseModel",
  "compact",
  "openPreview",
  "stopJob",
  "openFolder",
  "openSettings",
  "installServer",
  "restartServer",
  "setApiKey",
  "showLog",
] as const;
export type ViewCommand = (typeof VIEW_COMMANDS)[number];

export type ToView =
  | { kind: "transcript"; snapshot: Update | undefined }
  | { kind: "updates"; updates: Update[] }
  | { kind: "state"; state: ViewState }
  | { kind: "proposal"; proposal: ProposalSummary | undefined }
  | { kind: "sent"; accepted: boolean }
  | { kind: "suggestions"; query: string; paths: string[] }
  | { kind: "files"; existing: string[]; missing: string[] }
  | { kind: "insert"; text: string }
  | { kind: "focus" };

export type FromView =
  | { kind: "ready" }
  | { kind: "send"; text: string; mode: Mode; withContext: boolean; images: PastedImage[]; question?: string }
  | { kind: "continue"; mode: Mode }
  | { kind: "answer"; question: string; answer: string }
  | { kind: "rewind"; run: string; task: string }
  | { kind: "command"; name: ViewCommand; argument?: string }
  | { kind: "suggest"; query: string }
  | { kind: "findFiles"; paths: string[] }
  | { kind: "open"; path: string; line: number | undefined }
  | { kind: "copy"; text: string }
  | { kind: "refuse"; reason: string };
