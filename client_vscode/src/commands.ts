import * as vscode from "vscode";

import { showingErrors } from "./notifications";

/** Handlers by name, less the `galley.` prefix. package.json declares those that users see. */
export type Handlers = Record<string, (...args: never[]) => unknown>;

export function registerCommands(handlers: Handlers): vscode.Disposable[] {
  return Object.entries(handlers).map(([name, handler]) =>
    vscode.commands.registerCommand(`galley.${name}`, (...args: never[]) =>
      showingErrors(() => handler(...args)),
    ),
  );
}

/** Sets a key for the `when` clauses in package.json. */
export function setContext(name: string, value: boolean): void {
  void vscode.commands.executeCommand("setContext", `galley.${name}`, value);
}
