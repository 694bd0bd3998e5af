/** Which of the server's settings VS Code has, and under which names. The webview uses this too. */

/** A project may set these. The server ignores a value among them that would widen access. */
export const EDITOR_LAYER = ["model", "smallModel", "effort", "check"];

/** These have machine scope in package.json, so no project can set them, and they go on the command line. */
export const FLAGS = [
  "provider",
  "maxCost",
  "maxSteps",
  "maxMinutes",
  "maxTokens",
  "sandbox",
  "allowCommands",
  "allowHosts",
];

export function serverKey(name: string): string {
  return name.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);
}

/** Such as `galley.maxSteps` for `max_steps`. Undefined if only Galley's own files have that setting. */
export function editorName(key: string): string | undefined {
  const name = [...EDITOR_LAYER, ...FLAGS].find((each) => serverKey(each) === key);
  return name && `galley.${name}`;
}
