/** Giving Galley a task, from the palette, the light bulb or the sidebar. */

import * as vscode from "vscode";

import type { Handlers } from "../commands";
import type { Image, Mode, Task } from "../protocol";
import type { Server } from "../server/server";
import type { Setup } from "../server/setup";
import type { CurrentSession } from "../session/current";
import type { PathSearch } from "./paths";
import { activePlace, diagnosticsAt, placeLabel, requirePlace, type Place } from "./place";
import { askForTask } from "./taskInput";

export class Tasks {
  readonly commands: Handlers = {
    runTask: () => this.prompt("Run Task", "What should Galley do?", "edit", activePlace()),
    editSelection: () => this.prompt("Edit Selection", "How should it change?", "edit", requirePlace()),
    ask: () => this.prompt("Ask", "What would you like to know?", "ask", activePlace()),
    plan: () => this.prompt("Plan", "What should Galley plan?", "plan", activePlace()),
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

  async send(text: string, mode: Mode, place?: Place, images: Image[] = []): Promise<void> {
    await this.setup.complete();
    const task: Task = { task: text, mode, images };
    if (place) {
      const convert = (await this.server.connected()).code2ProtocolConverter;
      task.uri = convert.asUri(place.document.uri);
      task.range = convert.asRange(place.range);
      task.diagnostics = diagnosticsAt(place).map((each) => convert.asDiagnostic(each));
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

  private async prompt(title: string, placeholder: string, mode: Mode, place?: Place): Promise<void> {
    // The server loads while the user types.
    this.server.startQuietly();
    const attached = place && placeLabel(place);
    this.unsent = (await askForTask({ title, placeholder, value: this.unsent, attached }, this.search)) ?? "";
    if (this.unsent) await this.send(this.unsent, mode, place);
    this.unsent = "";
  }

  /** The light bulb gives a place. A menu gives the file's address instead, and a key gives nothing. */
  private async fix(given: unknown): Promise<void> {
    const place = given && !(given instanceof vscode.Uri) ? (given as Place) : requirePlace();
    const { length } = diagnosticsAt(place);
    if (!length) throw new Error("There is no problem on this line.");
    // Its message goes along as a diagnostic, which the server withholds if the file is a secret.
    await this.send(
      `Fix the ${length > 1 ? "problems" : "problem"} on line ${place.range.start.line + 1}.`,
      "edit",
      place,
    );
  }
}
