/** VS Code's settings as the server takes them. Only those that the user set go along, so that the rest come from its files. */

import * as vscode from "vscode";

/** A project may set these. The server ignores a value among them that would widen access. */
const EDITOR_LAYER = ["model", "smallModel", "effort", "check"];

/** These have machine scope in package.json, so no project can set them, and they go on the command line. */
const FLAGS = ["provider", "maxCost", "maxSteps", "sandbox", "allowCommands", "allowHosts"];

export function editorSettings(): Record<string, unknown> {
  return Object.fromEntries(chosen(EDITOR_LAYER));
}

export function settingFlags(): string[] {
  // Strings, numbers and lists of them are written alike in JSON and TOML.
  return chosen(FLAGS).flatMap(([key, value]) => ["--set", `${key}=${JSON.stringify(value)}`]);
}

export function needsRestart(change: vscode.ConfigurationChangeEvent): boolean {
  return ["serverPath", ...FLAGS].some((name) => change.affectsConfiguration(`galley.${name}`));
}

function chosen(names: string[]): [string, unknown][] {
  const configuration = vscode.workspace.getConfiguration("galley");
  return names.flatMap((name): [string, unknown][] => {
    const scopes = configuration.inspect(name);
    const value = scopes?.workspaceValue ?? scopes?.globalValue ?? "";
    return value === "" ? [] : [[name.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`), value]];
  });
}
