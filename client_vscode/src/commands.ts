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

const contexts = new Map<string, string>();

/** Sets a key for the `when` clauses in package.json. An unchanged value is not sent, so typing costs nothing. */
export function setContext(name: string, value: boolean | string[]): void {
  if (contexts.get(name) === JSON.stringify(value)) return;
  contexts.set(name, JSON.stringify(value));
  void vscode.commands.executeCommand("setContext", `galley.${name}`, value);
}
