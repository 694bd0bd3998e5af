/** What the extension and its webview say to each other. */

import type { Mode, State, Update, Verdict } from "../protocol";
import type { ServerState } from "../server/state";

export interface PastedImage {
  mediaType: string;
  data: string;
}

export interface ProposalSummary {
  files: number;
  added: number;
  removed: number;
  conflicts: number;
  verdict: Verdict;
  evidence: string;
}

export interface ViewState {
  server: ServerState;
  session: State | undefined;
  proposal: ProposalSummary;
  /** The active file and selection. */
  place: string | undefined;
}

/** The only commands that the webview can have run. */
export const VIEW_COMMANDS = [
  "review",
  "acceptAll",
  "discardAll",
  "cancelRun",
  "openFolder",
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
  | { kind: "sent"; accepted: boolean }
  | { kind: "suggestions"; query: string; paths: string[] }
  | { kind: "files"; existing: string[]; missing: string[] }
  | { kind: "insert"; text: string }
  | { kind: "focus" };

export type FromView =
  | { kind: "ready" }
  | { kind: "send"; text: string; mode: Mode; withContext: boolean; images: PastedImage[] }
  | { kind: "continue"; mode: Mode }
  | { kind: "answer"; question: string; answer: string }
  | { kind: "rewind"; run: string; task: string }
  | { kind: "command"; name: ViewCommand }
  | { kind: "suggest"; query: string }
  | { kind: "findFiles"; paths: string[] }
  | { kind: "open"; path: string; line: number | undefined }
  | { kind: "copy"; text: string }
  | { kind: "refuse"; reason: string };
