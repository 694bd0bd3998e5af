/** Manages the server's process. It is started when first needed, and again after a crash. */

import * as vscode from "vscode";
import {
  DidChangeConfigurationNotification,
  ErrorCodes,
  ExecuteCommandRequest,
  ResponseError,
} from "vscode-languageclient/node";

import { messageOf, warnWithButton } from "../notifications";
import type { Commands, Update } from "../protocol";
import type { ApiKey } from "./apiKey";
import { Client } from "./client";
import { locateServer } from "./locate";
import type { BundledServer } from "./bundled";
import { editorSettings } from "./settings";
import type { ServerState } from "./state";

const MAX_CRASHES = 5;
const CRASH_MINUTES = 3;
const CONNECTION_LOST: number[] = [ErrorCodes.PendingResponseRejected, ErrorCodes.ConnectionInactive];

export class Server {
  state: ServerState = { kind: "stopped" };
  /** True from a crash until the user has looked at the sidebar. */
  hasCrashed = false;
  private readonly crashDismissed = new vscode.EventEmitter<void>();
  readonly onCrashDismissed = this.crashDismissed.event;
  private readonly stateChanged = new vscode.EventEmitter<void>();
  readonly onStateChanged = this.stateChanged.event;
  private readonly updated = new vscode.EventEmitter<Update>();
  /** A change to the transcript of any session. */
  readonly onUpdate = this.updated.event;
  private readonly proposalChanged = new vscode.EventEmitter<{ session: string }>();
  readonly onProposalChanged = this.proposalChanged.event;
  private readonly settingsSent = new vscode.EventEmitter<void>();
  readonly onSettingsSent = this.settingsSent.event;
  private client: Promise<Client> | undefined;
  private crashes: number[] = [];

  constructor(
    private readonly bundled: BundledServer,
    private readonly key: ApiKey,
    private readonly log: vscode.LogOutputChannel,
  ) {}

  async request<Name extends keyof Commands>(
    name: Name,
    argument: Commands[Name][0],
  ): Promise<Commands[Name][1]> {
    const client = await this.connected();
    const params = { command: `galley.${name}`, arguments: [argument] };
    try {
      return await client.sendRequest<Commands[Name][1]>(ExecuteCommandRequest.method, params);
    } catch (error) {
      if (!(error instanceof ResponseError && CONNECTION_LOST.includes(error.code))) throw error;
      throw new Error("Galley's server stopped before it answered. Try again.", { cause: error });
    }
  }

  connected(): Promise<Client> {
    return this.client ?? this.restart();
  }

  /** Starts the server if need be. A failure shows in `state`, and is not thrown. */
  startInBackground(): void {
    this.connected().catch(() => undefined);
  }

  restart(): Promise<Client> {
    this.enter({ kind: "starting" });
    const starting: Promise<Client> = this.stop()
      .then(() => this.launch(() => this.client === starting && this.closed()))
      .then(
        (client) => {
          if (this.client === starting) this.enter({ kind: "running" });
          return client;
        },
        (error: unknown) => {
          this.log.error(messageOf(error));
          if (this.client === starting) {
            this.client = undefined;
            this.enter(error instanceof Unavailable ? { kind: error.kind } : failed(messageOf(error)));
          }
          throw error;
        },
      );
    return (this.client = starting);
  }

  async stop(): Promise<void> {
    const client = this.client;
    this.client = undefined;
    try {
      await (await client)?.dispose();
    } catch (error) {
      this.log.warn(`The last server did not stop cleanly: ${messageOf(error)}`);
    }
  }

  dismissCrash(): void {
    this.hasCrashed = false;
    this.crashDismissed.fire();
  }

  async sendSettings(): Promise<void> {
    const settings = { galley: editorSettings() };
    await (await this.client)?.sendNotification(DidChangeConfigurationNotification.type, { settings });
    this.settingsSent.fire();
  }

  private async launch(onClosed: () => void): Promise<Client> {
    if (!vscode.workspace.workspaceFolders?.length) {
      throw new Unavailable("folderless", "Open a folder for Galley to work in.");
    }
    const located = await locateServer(this.bundled);
    if (!located)
      throw new Unavailable("missing", "Galley's server is not installed. Run Galley: Install Server.");
    const { program, source } = located;
    this.log.info(`Starting ${program}, from ${source}.`);
    const client = new Client({ program, env: await this.key.environment(), log: this.log, onClosed });
    client.onNotification("galley/items", (update: Update) => this.updated.fire(update));
    client.onNotification("galley/proposalChanged", (changed: { session: string }) =>
      this.proposalChanged.fire(changed),
    );
    try {
      await client.start();
    } catch (error) {
      this.log.error(messageOf(error));
      throw new Error(`The server, ${program}, did not start. The log says why.`, { cause: error });
    }
    return client;
  }

  private closed(): void {
    // `launch` reports a server that ends while starting. A restart would only fail again.
    if (this.state.kind !== "running") return;
    this.client = undefined;
    this.crashes = [...this.crashes, Date.now()].filter((time) => Date.now() - time < CRASH_MINUTES * 60_000);
    const givesUp = this.crashes.length >= MAX_CRASHES;
    const text = givesUp
      ? `Galley's server crashed ${MAX_CRASHES} times in ${CRASH_MINUTES} minutes, and stays stopped.`
      : "Galley's server crashed, and is starting again. The conversation and the draft are kept.";
    this.log.warn(text);
    warnWithButton(text, "Show Log", "galley.showLog");
    this.hasCrashed = true;
    if (givesUp) this.enter(failed(text));
    else this.startInBackground();
  }

  private enter(state: ServerState): void {
    this.state = state;
    this.stateChanged.fire();
  }
}

/** The server cannot start until the user does something, which the sidebar offers. */
class Unavailable extends Error {
  constructor(
    readonly kind: "missing" | "folderless",
    message: string,
  ) {
    super(message);
  }
}

function failed(reason: string): ServerState {
  return { kind: "failed", reason };
}
