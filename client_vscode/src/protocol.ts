/** The part of the server's protocol that the extension uses. docs/protocol.md is the reference. */

export type Mode = "edit" | "plan" | "ask";
export type Outcome = "done" | "limit" | "stuck" | "cancelled" | "failed";
export type Verdict = "passed" | "failed" | "stale" | "commands" | "untested";
export type Take = "mine" | "draft" | "redo";

export interface Usage {
  inputTokens: number;
  outputTokens: number;
  cacheReadTokens: number;
  cacheWriteTokens: number;
  cost: number | null;
}

export interface PlanStep {
  text: string;
  status: "pending" | "active" | "done";
}

export interface Image {
  mediaType: string;
  data: string;
}

/** A content block of the Messages API. */
export interface Block {
  type: string;
  text?: string;
  thinking?: string;
  source?: { media_type: string; data: string };
}

interface EventFields {
  run_started: { task: string; mode: Mode; attached: string[] };
  steered: { text: string; attached: string[] };
  run_finished: { outcome: Outcome; reason: string; steps: number; usage: Usage };
  compacted: { tokensBefore: number; tokensAfter: number; usage: Usage };
  rewound: { to: string };
  request_started: { step: number };
  text_delta: { text: string; thinking: boolean };
  reply_finished: { content: Block[]; usage: Usage };
  reply_dropped: { reason: string; usage: Usage; retryIn: number | null };
  tool_started: { id: string; name: string; input: Record<string, unknown>; title: string };
  tool_output: { id: string; text: string };
  tool_finished: { id: string; output: string; isError: boolean; seconds: number; images: Block[] };
  question: { id: string; text: string; options: string[]; kind: "approval" | "plan" | "ask" | "review" };
  question_answered: { id: string; answer: string | null };
  plan_updated: { steps: PlanStep[] };
  remembered: { key: string; value: string };
  notice: { text: string; level: "info" | "warning" | "error" };
  proposal_changed: { revision: number };
  check_started: { id: string; command: string };
  check_finished: { id: string; exitCode: number | null; output: string };
  applied: { id: string; hunks: string[] };
  reverted: { id: string; paths: string[] };
  discarded: { hunks: string[] };
}

export type EventOf<Type extends keyof EventFields> = EventFields[Type] & {
  type: Type;
  session: string;
  run: string;
  helper: string;
};
export type SessionEvent = { [Type in keyof EventFields]: EventOf<Type> }[keyof EventFields];

export interface Hunk {
  id: string;
  diff: string;
  conflict: boolean;
  sensitive: boolean;
  kind: "lines" | "file" | "mode" | "rename";
  origin: string;
  line: number;
  newLine: number;
  removed: number;
  added: number;
}

export interface ProposedFile {
  path: string;
  oldPath: string;
  uri: string;
  digest: string;
  change: "edit" | "create" | "delete" | "rename";
  hunks: Hunk[];
}

export interface Check {
  command: string;
  cwd: string;
  exitCode: number | null;
  stale: boolean;
  /** False for a command that the agent ran by itself. */
  configured: boolean;
  output: string;
  hunks: string[] | null;
}

export interface Problem {
  path: string;
  line: number;
  message: string;
}

export interface Proposal {
  revision: number;
  files: ProposedFile[];
  checks: Check[];
  verdict: Verdict;
  evidence: string;
  problems: Problem[];
  ignored: string[];
  canRevert: boolean;
}

export interface Report {
  pending: string[];
  unsaved: string[];
  message: string;
}

export interface Versions {
  before: string | null;
  after: string | null;
  binary?: boolean;
}

export interface SessionSummary {
  session: string;
  title: string;
  updated: number;
  outcome: Outcome | null;
  running: boolean;
  files: number;
  cost: number | null;
}

export interface Task {
  task: string;
  mode: Mode;
  uri?: string;
  range?: unknown;
  diagnostics?: unknown[];
  images?: Image[];
}

/** The commands about one session, as `[argument, result]`. Each takes `session` too. */
export interface SessionCommands {
  cancel: [object, unknown];
  answer: [{ question: string; answer: string }, unknown];
  proposal: [object, Proposal];
  file: [{ path: string }, Versions];
  apply: [{ revision: number; hunks?: string[] }, Report];
  discard: [{ hunks?: string[] }, unknown];
  resolve: [{ hunk: string; take: Take }, unknown];
  check: [{ hunks?: string[] }, unknown];
  revert: [object, Report];
  rewind: [{ run: string }, unknown];
}

export interface Commands extends SessionCommands {
  run: [Task & { session?: string; new?: boolean }, { session: string }];
  history: [{ session: string }, { events: SessionEvent[] }];
  sessions: [object, SessionSummary[]];
  deleteSession: [{ session: string }, unknown];
  paths: [object, string[]];
}
