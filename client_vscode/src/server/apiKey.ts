/** The API key. It is kept in SecretStorage, and reaches the server only through its environment. */

import * as vscode from "vscode";

const SECRET = "anthropicApiKey";
const ELSEWHERE = "credentialsAreElsewhere";
const VARIABLES = ["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"];

export class ApiKey {
  constructor(private readonly context: vscode.ExtensionContext) {}

  async environment(): Promise<NodeJS.ProcessEnv> {
    const key = await this.context.secrets.get(SECRET);
    return key ? { ...process.env, ANTHROPIC_API_KEY: key } : process.env;
  }

  async isMissing(): Promise<boolean> {
    const environment = await this.environment();
    const provider = vscode.workspace.getConfiguration("galley").get<string>("provider");
    return (
      provider === "anthropic" &&
      !this.context.globalState.get(ELSEWHERE) &&
      !VARIABLES.some((name) => environment[name])
    );
  }

  async ask(): Promise<void> {
    const answer = await vscode.window.showInputBox({
      title: "Galley: API Key",
      prompt:
        "Paste a key from the Claude Console. VS Code keeps it in its secret storage. " +
        "Leave this empty to keep no key, and use credentials from elsewhere.",
      placeHolder: "sk-ant-…",
      password: true,
      ignoreFocusOut: true,
      validateInput: (text) =>
        /^[!-~]*$/.test(text.trim()) ? undefined : "A key has no spaces or accents. Copy it again.",
    });
    if (answer === undefined) throw new vscode.CancellationError();
    const key = answer.trim();
    await (key ? this.context.secrets.store(SECRET, key) : this.context.secrets.delete(SECRET));
    await this.context.globalState.update(ELSEWHERE, !key);
  }
}
