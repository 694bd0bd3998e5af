/** One connection to one server process. */

import * as vscode from "vscode";
import {
  CloseAction,
  ErrorAction,
  ExecuteCommandRequest,
  LanguageClient,
  RevealOutputChannelOn,
  type DynamicFeature,
  type StaticFeature,
} from "vscode-languageclient/node";

import { escapeMarkup } from "../notifications";
import { openDocuments, saveDocuments } from "./saving";
import { editorSettings, settingFlags } from "./settings";
import { labelled } from "./versionedEdits";

const NEVER = new vscode.CancellationTokenSource().token;

export interface Launch {
  program: string;
  env: NodeJS.ProcessEnv;
  log: vscode.LogOutputChannel;
  onClosed: () => void;
}

export class Client extends LanguageClient {
  constructor({ program, env, log, onClosed }: Launch) {
    super(
      "galley",
      "Galley",
      { command: program, args: ["lsp", ...settingFlags()], options: { env } },
      {
        documentSelector: [{ scheme: "file" }],
        initializationOptions: { items: true, open: true, save: true, settings: editorSettings() },
        middleware: {
          workspace: {
            handleApplyEdit: (params, next) => next({ ...params, edit: labelled(params.edit) }, NEVER),
          },
        },
        outputChannel: log,
        revealOutputChannelOn: RevealOutputChannelOn.Never,
        initializationFailedHandler: () => false,
        errorHandler: {
          error: () => ({ action: ErrorAction.Continue, handled: true }),
          closed: () => {
            onClosed();
            return { action: CloseAction.DoNotRestart, handled: true };
          },
        },
      },
    );
    this.onRequest("galley/open", ({ uris }: { uris: string[] }) => openDocuments(uris));
    this.onRequest("galley/save", ({ uris, format }: { uris: string[]; format: boolean }) =>
      saveDocuments(uris, format),
    );
    this.onNotification("window/showMessage", ({ message }: { message: string }) => {
      void vscode.window.showWarningMessage(escapeMarkup(message));
    });
  }

  /** The server's commands stay out of VS Code's registry, where any link could approve or apply through them. */
  override registerFeature(feature: StaticFeature | DynamicFeature<unknown>): void {
    if (
      !("registrationType" in feature) ||
      feature.registrationType.method !== ExecuteCommandRequest.method
    ) {
      super.registerFeature(feature);
    }
  }

  /** Failures are logged here, and worded for the user by whoever asked. */
  override error(message: string, data?: unknown): void {
    super.error(message, data, false);
  }
}
