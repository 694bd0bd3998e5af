/** VS Code's settings as the server takes them. Only those that the user set go along, so the rest come from its files. */

import * as vscode from "vscode";

import { contributes } from "../../package.json";
import { EDITOR_LAYER, FLAGS, serverKey } from "./settingNames";

interface Schema {
  type: string;
  enum?: string[];
}

const SCHEMAS: Record<string, Schema | undefined> = contributes.configuration.properties;
const TYPES: Record<string, [isValid: (value: unknown) => boolean, words: string] | undefined> = {
  string: [(value) => typeof value === "string", "a string"],
  number: [(value) => typeof value === "number" && value > 0, "a number above 0"],
  integer: [(value) => Number.isInteger(value) && Number(value) > 0, "a whole number above 0"],
  array: [Array.isArray, "a list"],
};

export function editorSettings(): Record<string, unknown> {
  return Object.fromEntries(chosen(EDITOR_LAYER));
}

export function settingFlags(): string[] {
  // Strings, numbers and lists of them are written alike in JSON and TOML.
  return chosen(FLAGS).flatMap(([key, value]) => ["--set", `${key}=${JSON.stringify(value)}`]);
}

/** The settings whose change needs a restart. Only the user's own count, so a project cannot end a run. */
export function startSettings(): string {
  return JSON.stringify(["serverPath", ...FLAGS].map(userValue));
}

/** The user's own value, which a project's settings never override. */
export function userValue(name: string): unknown {
  return inspect(name)?.globalValue;
}

/** Takes a full name, such as `galley.maxSteps`. In a remote window, machine settings have a page of their own. */
export async function openSetting(query: string): Promise<void> {
  const isRemote = vscode.env.remoteName && FLAGS.some((name) => query === `galley.${name}`);
  await vscode.commands.executeCommand(`workbench.action.open${isRemote ? "Remote" : ""}Settings`, { query });
}

/** The first setting with a wrong value. The server would refuse it too, but under a name that VS Code does not have. */
export function wrongSetting(): { name: string; expected: string } | undefined {
  return [...EDITOR_LAYER, ...FLAGS]
    .map((name) => ({ name: `galley.${name}`, expected: expectation(name) }))
    .find(({ expected }) => expected);
}

/** What the value should be. It is empty if the value is right, or not set. */
function expectation(name: string): string {
  const [value, schema] = [valueOf(name), SCHEMAS[`galley.${name}`]];
  if (value === "" || !schema) return "";
  if (schema.enum) {
    return schema.enum.some((each) => each === value)
      ? ""
      : `one of ${schema.enum.filter(Boolean).join(", ")}`;
  }
  const [isValid, words = ""] = TYPES[schema.type] ?? [];
  return isValid?.(value) ? "" : words;
}

function inspect(name: string) {
  return vscode.workspace.getConfiguration("galley").inspect(name);
}

function valueOf(name: string): unknown {
  return (EDITOR_LAYER.includes(name) ? inspect(name)?.workspaceValue : undefined) ?? userValue(name) ?? "";
}

function chosen(names: string[]): [string, unknown][] {
  return names
    .filter((name) => valueOf(name) !== "" && !expectation(name))
    .map((name) => [serverKey(name), valueOf(name)]);
}
