/** Giving Galley a task, from the palette, the light bulb or the sidebar. */

import { once } from "node:events";
import * as vscode from "vscode";

import type { Handlers } from "../commands";
import type { Commands, Mode } from "../protocol";
import type { Server } from "../server/server";
import type { Setup } from "../server/setup";
import type { CurrentSession } from "../session/current";
import type { PathSearch } from "./paths";
import {
  activeContext,
  diagnosticsAt,
  contextLabel,
  requireContext,
  type EditorContext,
} from "./editorContext";
import { askForTask } from "./taskInput";

type Task = Pick<Commands["run"][0], "task" | "mode" | "images">;

export class Tasks {
  readonly commands: Handlers = {
    runTask: () => this.prompt("Run Task", "What should Galley do?", "edit", activeContext()),
    editSelection: () => this.prompt("Edit Selection", "How should it change?", "edit", requireContext()),
    ask: () => this.prompt("Ask", "What would you like to know?", "ask", activeContext()),
    plan: () => this.prompt("Plan", "What should Galley plan?", "plan", activeContext()),
    fixProblem: (problem?: unknown) => this.fix(problem),
    cancelRun: () => this.cancel(),
  };
  /** A task that could not be sent is in the box again the next time. */
  private unsent = "";
  private readonly outgoing: { task: Task; abort: AbortController; done: Promise<void> }[] = [];
  private readonly sendingChanged = new vscode.EventEmitter<void>();
  readonly onSendingChanged = this.sendingChanged.event;

  constructor(
    private readonly server: Server,
    private readonly setup: Setup,
    private readonly session: CurrentSession,
    private readonly search: PathSearch,
  ) {}

  /** The text of the task that the server has not taken yet. */
  get sending(): string | undefined {
    return this.outgoing[0]?.task.task;
  }

  /** Sends a task, or with `question` an answer. Tasks go one at a time, so that two never start two sessions. */
  async send(task: Task, context?: EditorContext, question?: string): Promise<void> {
    await this.setup.complete();
    const abort = new AbortController();
    const before = this.outgoing.at(-1)?.done;
    const done = this.deliver(task, context, question, before, abort.signal);
    const entry = { task, abort, done };
    this.outgoing.push(entry);
    this.sendingChanged.fire();
    void vscode.commands.executeCommand("galley.conversation.focus", { preserveFocus: true });
    try {
      await done;
    } finally {
      this.outgoing.splice(this.outgoing.indexOf(entry), 1);
      this.sendingChanged.fire();
    }
  }

  /** Offers a fix in the light bulb of every error and warning. */
  offerFixes(): vscode.Disposable {
    const kind = vscode.CodeActionKind.QuickFix;
    const provideCodeActions: vscode.CodeActionProvider["provideCodeActions"] = (
      document,
      range,
      context,
    ) => {
      const isSerious = context.diagnostics.some(
        (each) => each.severity <= vscode.DiagnosticSeverity.Warning,
      );
      if (!isSerious || !vscode.workspace.getWorkspaceFolder(document.uri)) return [];
      const action = new vscode.CodeAction("Fix with Galley", kind);
      action.command = {
        title: action.title,
        command: "galley.fixProblem",
        arguments: [{ document, range }],
      };
      return [action];
    };
    return vscode.languages.registerCodeActionsProvider(
      { scheme: "file" },
      { provideCodeActions },
      { providedCodeActionKinds: [kind] },
    );
  }

  private async deliver(
    task: Task,
    context: EditorContext | undefined,
    question: string | undefined,
    before: Promise<void> | undefined,
    signal: AbortSignal,
  ): Promise<void> {
    const ready = Promise.allSettled([before]).then(() => this.server.connected());
    await Promise.race([ready, once(signal, "abort")]);
    if (signal.aborted) throw new vscode.CancellationError();
    const convert = (await ready).code2ProtocolConverter;
    const attached = context && {
      uri: convert.asUri(context.document.uri),
      range: convert.asRange(context.range),
      diagnostics: diagnosticsAt(context).map((each) => ({
        ...convert.asDiagnostic(each),
        message: each.message,
      })),
    };
    if (question) {
      const { uri, range } = attached ?? {};
      await this.session.request("answer", { question, answer: task.task, images: task.images, uri, range });
    } else {
      await this.session.run({ ...task, ...attached });
    }
  }

  /** Stops the run, and any task that is still waiting for the server. */
  private async cancel(): Promise<void> {
    for (const { abort } of this.outgoing) abort.abort();
    // One that is past waiting starts its run, which is then cancelled like any other.
    await Promise.allSettled(this.outgoing.map(({ done }) => done));
    if (this.session.id && this.server.state.kind === "running") await this.session.request("cancel", {});
  }

  private async prompt(
    title: string,
    placeholder: string,
    mode: Mode,
    context?: EditorContext,
  ): Promise<void> {
    // The server loads while the user types.
    this.server.startInBackground();
    const attached = context && contextLabel(context);
    this.unsent = (await askForTask({ title, placeholder, value: this.unsent, attached }, this.search)) ?? "";
    if (this.unsent) await this.send({ task: this.unsent, mode }, context);
    this.unsent = "";
  }

  /** The light bulb gives a context. A menu gives the file's address instead, and a key gives nothing. */
  private async fix(given: unknown): Promise<void> {
    const context = given && !(given instanceof vscode.Uri) ? (given as EditorContext) : requireContext();
    const { length } = diagnosticsAt(context);
    if (!length) throw new Error("There is no problem on this line.");
    // Its message goes along as a diagnostic, which the server withholds if the file is a secret.
    const task = `Fix the ${length > 1 ? "problems" : "problem"} on line ${context.range.start.line + 1}.`;
    await this.send({ task, mode: "edit" }, context);
  }
}
