/** VS Code's settings as the server takes them. Only those that the user set go along, so that the rest come from its files. */

import * as vscode from "vscode";

/** A project may set these. The server ignores a value among them that would widen access. */
const EDITOR_LAYER = ["model", "smallModel", "effort", "check"];

/** These have machine scope in package.json, so no project can set them, and they go on the command line. */
const FLAGS = ["provider", "maxCost", "maxSteps", "sandbox", "allowCommands", "allowHosts"];

export function editorSettings(): Record<string, unknown> {
  return Object.fromEntries(chosen(EDITOR_LAYER, (name) => inspect(name)?.workspaceValue ?? userValue(name)));
}

export function settingFlags(): string[] {
  // Strings, numbers and lists of them are written alike in JSON and TOML.
  return chosen(FLAGS, userValue).flatMap(([key, value]) => ["--set", `${key}=${JSON.stringify(value)}`]);
}

/** The settings whose change needs a restart. Only the user's own count, so a project cannot end a run. */
export function startSettings(): string {
  return JSON.stringify(["serverPath", ...FLAGS].map(userValue));
}

/** The user's own value, which a project's settings never override. */
export function userValue(name: string): unknown {
  return inspect(name)?.globalValue;
}

function inspect(name: string) {
  return vscode.workspace.getConfiguration("galley").inspect(name);
}

function chosen(names: string[], valueOf: (name: string) => unknown): [string, unknown][] {
  return names.flatMap((name): [string, unknown][] => {
    const value = valueOf(name) ?? "";
    return value === "" ? [] : [[name.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`), value]];
  });
}
