/** The server and the API key, which a task needs, and the commands that set them up. */

import * as vscode from "vscode";

import { setContext, type Handlers } from "../commands";
import { notifyWithButton, showingErrors, warnWithButton } from "../notifications";
import type { ApiKey } from "./apiKey";
import { locateServer } from "./locate";
import type { BundledServer } from "./bundled";
import type { Server } from "./server";
import { openSetting, startSettings, wrongSetting } from "./settings";

export class Setup {
  readonly commands: Handlers = {
    openFolder: () => vscode.commands.executeCommand("vscode.openFolder"),
    openSettings: openSetting,
    installServer: () => this.install(),
    restartServer: () => this.server.restart(),
    setApiKey: async () => {
      await this.key.ask();
      await this.takeEffect();
    },
  };

  constructor(
    private readonly server: Server,
    private readonly bundled: BundledServer,
    private readonly key: ApiKey,
    private readonly isBusy: () => boolean,
  ) {
    server.onStateChanged(() => setContext("serverRunning", server.state.kind === "running"));
  }

  /** Asks for whatever is missing. If the user declines, it throws a `CancellationError`. */
  async complete(): Promise<void> {
    const wrong = wrongSetting();
    if (wrong) {
      const text = `The setting ${wrong.name} must be ${wrong.expected}.`;
      warnWithButton(text, "Open the Setting", "galley.openSettings", wrong.name);
      throw new vscode.CancellationError();
    }
    if (this.server.state.kind !== "running" && !(await locateServer(this.bundled))) {
      const detail =
        "It goes into the extension's private storage. uv or pip downloads the packages that it needs.";
      const question = "Galley needs its server. Install it now?";
      if (!(await vscode.window.showInformationMessage(question, { modal: true, detail }, "Install"))) {
        throw new vscode.CancellationError();
      }
      await this.install();
    }
    if (await this.key.isMissing()) {
      await this.key.ask();
      await this.server.restart();
    }
  }

  watchSettings(): vscode.Disposable {
    let started = startSettings();
    return vscode.workspace.onDidChangeConfiguration((change) => {
      if (started !== startSettings()) {
        started = startSettings();
        void showingErrors(() => this.takeEffect());
      }
      if (change.affectsConfiguration("galley")) this.server.sendSettings().catch(() => undefined);
    });
  }

  private async install(): Promise<void> {
    const located = await locateServer(this.bundled);
    if (located) {
      void vscode.window.showInformationMessage(`Galley already has a server, from ${located.source}.`);
    } else {
      await this.bundled.install();
    }
    await this.server.connected();
  }

  private async takeEffect(): Promise<void> {
    if (this.isBusy()) {
      const text = "That takes effect when Galley restarts, which would stop the run under way.";
      notifyWithButton(text, "Restart Now", "galley.restartServer");
    } else if (this.server.state.kind !== "stopped") {
      await this.server.restart();
    }
  }
}
