/** Giving Galley a task, from the palette, the light bulb or the sidebar. */

import * as vscode from "vscode";

import type { Handlers } from "../commands";
import type { Commands, Image, Mode } from "../protocol";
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

export class Tasks {
  readonly commands: Handlers = {
    runTask: () => this.prompt("Run Task", "What should Galley do?", "edit", activeContext()),
    editSelection: () => this.prompt("Edit Selection", "How should it change?", "edit", requireContext()),
    ask: () => this.prompt("Ask", "What would you like to know?", "ask", activeContext()),
    plan: () => this.prompt("Plan", "What should Galley plan?", "plan", activeContext()),
    fixProblem: (problem?: unknown) => this.fix(problem),
  };
  /** A task that could not be sent is in the box again the next time. */
  private unsent = "";

  constructor(
    private readonly server: Server,
    private readonly setup: Setup,
    private readonly session: CurrentSession,
    private readonly search: PathSearch,
  ) {}

  async send(text: string, mode: Mode, context?: EditorContext, images: Image[] = []): Promise<void> {
    await this.setup.complete();
    const task: Commands["run"][0] = { task: text, mode, images };
    if (context) {
      const convert = (await this.server.connected()).code2ProtocolConverter;
      task.uri = convert.asUri(context.document.uri);
      task.range = convert.asRange(context.range);
      task.diagnostics = diagnosticsAt(context).map((each) => ({
        ...convert.asDiagnostic(each),
        message: each.message,
      }));
    }
    await this.session.run(task);
    await vscode.commands.executeCommand("galley.conversation.focus", { preserveFocus: true });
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
    if (this.unsent) await this.send(this.unsent, mode, context);
    this.unsent = "";
  }

  /** The light bulb gives a context. A menu gives the file's address instead, and a key gives nothing. */
  private async fix(given: unknown): Promise<void> {
    const context = given && !(given instanceof vscode.Uri) ? (given as EditorContext) : requireContext();
    const { length } = diagnosticsAt(context);
    if (!length) throw new Error("There is no problem on this line.");
    // Its message goes along as a diagnostic, which the server withholds if the file is a secret.
    await this.send(
      `Fix the ${length > 1 ? "problems" : "problem"} on line ${context.range.start.line + 1}.`,
      "edit",
      context,
    );
  }
}
