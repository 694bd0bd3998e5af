/** The session that this window shows. The server holds its content. Only its id is stored here, for a reload. */

import { setTimeout } from "node:timers/promises";
import * as vscode from "vscode";
import { ErrorCodes, ResponseError } from "vscode-languageclient/node";

import { showingErrors } from "../notifications";
import type { Commands, State, Update } from "../protocol";
import type { Server } from "../server/server";
import { Activity } from "./activity";

const STORED_ID = "session";
/** The language client gives a server four seconds to end before it kills it. */
const HANDOVER_MILLISECONDS = 6000;
const RETRY_MILLISECONDS = 250;

export class CurrentSession {
  id: string | undefined;
  /** Undefined until the session has been loaded from a running server. */
  state: State | undefined;
  activity = new Activity();
  private readonly loaded = new vscode.EventEmitter<Update | undefined>();
  /** Gives the whole transcript, which replaces what was shown. An empty session has none. */
  readonly onLoaded = this.loaded.event;
  private readonly updated = new vscode.EventEmitter<Update>();
  readonly onUpdate = this.updated.event;
  private readonly activityChanged = new vscode.EventEmitter<void>();
  /** Fires when `state` or `activity` may have changed. */
  readonly onActivityChanged = this.activityChanged.event;
  private readonly appeared = new vscode.EventEmitter<string>();
  /** A run has started in a session that this window has not seen. */
  readonly onNewSession = this.appeared.event;
  /** Counts the loads that were started, so that a slow one cannot replace a later one. */
  private loads = 0;

  constructor(
    private readonly server: Server,
    private readonly storage: vscode.Memento,
  ) {
    this.id = storage.get(STORED_ID);
    server.onUpdate((update) => this.observe(update));
    server.onStateChanged(() => {
      if (server.state.kind === "running") return this.reload();
      this.state = undefined;
      this.activity = new Activity();
      this.activityChanged.fire();
    });
  }

  get isWaiting(): boolean {
    return this.activity.waitingSessions.some((id) => id === this.id);
  }

  async request<Name extends keyof Commands>(
    name: Name,
    argument: Commands[Name][0],
  ): Promise<Commands[Name][1]> {
    if (!this.id) throw new Error("There is no session yet. Run a task first.");
    return await this.server.request(name, { ...argument, session: this.id });
  }

  async run(task: Commands["run"][0]): Promise<void> {
    if (this.id) await this.request("run", task);
    else await this.switchTo((await this.server.request("run", { ...task, new: true })).session);
  }

  /** Without an id it shows an empty session, which the next task starts. */
  async switchTo(id: string | undefined): Promise<void> {
    const load = ++this.loads;
    // Updates that are newer than the snapshot can arrive before it does.
    const early: Update[] = [];
    const listener = this.server.onUpdate((update) => update.session === id && early.push(update));
    try {
      const snapshot = id ? await this.server.request("transcript", { session: id }) : undefined;
      if (load !== this.loads) return;
      this.show(snapshot);
      for (const update of early) if (update.seq > (snapshot?.seq ?? 0)) this.observe(update);
    } finally {
      listener.dispose();
    }
  }

  reload(): void {
    if (this.server.state.kind !== "running") return this.server.startInBackground();
    const id = this.id;
    void showingErrors(() => this.resume(id)).then((resumed) => {
      // It was deleted, or another window holds it. It stays in the list of sessions if it still exists.
      if (!resumed && this.id === id && this.server.state.kind === "running") this.show(undefined);
    });
  }

  /** Loads a session, with retries: after a window reload, the previous server may still hold its lock. */
  private async resume(id: string | undefined): Promise<void> {
    const deadline = Date.now() + HANDOVER_MILLISECONDS;
    while (this.id === id && this.server.state.kind === "running") {
      try {
        return await this.switchTo(id);
      } catch (error) {
        const isGone = error instanceof ResponseError && error.code === ErrorCodes.InvalidParams;
        if (isGone || Date.now() > deadline) throw error;
      }
      await setTimeout(RETRY_MILLISECONDS);
    }
  }

  private show(snapshot: Update | undefined): void {
    this.id = snapshot?.session;
    void this.storage.update(STORED_ID, this.id);
    this.state = snapshot?.state ?? undefined;
    if (snapshot) this.activity.observe(snapshot);
    this.loaded.fire(snapshot);
    this.activityChanged.fire();
  }

  private observe(update: Update): void {
    if (update.state?.running && !this.activity.hasSeenRun(update.session))
      this.appeared.fire(update.session);
    this.activity.observe(update);
    if (update.session === this.id) {
      this.state = update.state ?? this.state;
      this.updated.fire(update);
    }
    if (update.state || update.items.length) this.activityChanged.fire();
  }
}
