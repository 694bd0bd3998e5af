/** The session that this window shows. The server holds it; only its id is kept here, across reloads. */

import { setTimeout } from "node:timers/promises";
import * as vscode from "vscode";
import { ErrorCodes, ResponseError } from "vscode-languageclient/node";

import { reporting } from "../notifications";
import type { Commands, SessionCommands, SessionEvent, Task } from "../protocol";
import type { Server } from "../server/server";
import { Activity } from "./activity";

const STORED_ID = "session";
/** The language client gives a server four seconds to end before it kills it. */
const HANDOVER_MILLISECONDS = 6000;
const RETRY_MILLISECONDS = 250;

export class CurrentSession {
  id: string | undefined;
  activity = new Activity();
  private readonly loaded = new vscode.EventEmitter<SessionEvent[]>();
  /** Its whole history, which replaces what was shown. */
  readonly onLoaded = this.loaded.event;
  private readonly events = new vscode.EventEmitter<SessionEvent>();
  readonly onEvent = this.events.event;
  private readonly activityChanged = new vscode.EventEmitter<void>();
  readonly onActivityChanged = this.activityChanged.event;
  private readonly runningSessions = new Set<string>();
  private loads = 0;
  /** A new session's first events arrive before its id does. */
  private early: SessionEvent[] | undefined;

  constructor(
    private readonly server: Server,
    private readonly storage: vscode.Memento,
  ) {
    this.id = storage.get(STORED_ID);
    server.onEvent((event) => this.observe(event));
    server.onStateChanged(() => {
      if (server.state.kind === "running") return this.reload();
      this.runningSessions.clear();
      this.activity = new Activity();
      this.activityChanged.fire();
    });
  }

  /** Whether any session of this window has a run under way. */
  get anyRunning(): boolean {
    return this.runningSessions.size > 0;
  }

  async request<Name extends keyof SessionCommands>(
    name: Name,
    argument: Commands[Name][0],
  ): Promise<Commands[Name][1]> {
    if (!this.id) throw new Error("There is no session yet. Run a task first.");
    return await this.server.request(name, { ...argument, session: this.id });
  }

  async run(task: Task): Promise<void> {
    if (this.id) {
      await this.server.request("run", { ...task, session: this.id });
      return;
    }
    const early = (this.early ??= []);
    try {
      const { session } = await this.server.request("run", { ...task, new: true });
      this.loads++;
      this.show(
        session,
        early.filter((event) => event.session === session),
      );
    } finally {
      this.early = undefined;
    }
  }

  /** Without an id it shows an empty session, which the next task starts. */
  async switchTo(id: string | undefined): Promise<void> {
    const load = ++this.loads;
    const events = id ? (await this.server.request("history", { session: id })).events : [];
    if (load === this.loads) this.show(id, events);
  }

  reload(): void {
    if (this.server.state.kind !== "running") return this.server.startQuietly();
    const id = this.id;
    void reporting(() => this.resume(id)).then((resumed) => {
      // It was deleted, or another window holds it. It stays in the list of sessions if it still exists.
      if (!resumed && this.id === id && this.server.state.kind === "running") this.show(undefined, []);
    });
  }

  /** After a window reload, the last server may hold the session for a moment longer. */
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

  private show(id: string | undefined, events: SessionEvent[]): void {
    this.id = id;
    void this.storage.update(STORED_ID, id);
    this.activity = new Activity();
    for (const event of events) this.activity.observe(event);
    this.loaded.fire(events);
    this.activityChanged.fire();
  }

  private observe(event: SessionEvent): void {
    if (event.type === "run_started") this.runningSessions.add(event.session);
    if (event.type === "run_finished") this.runningSessions.delete(event.session);
    this.early?.push(event);
    if (event.session !== this.id) return;
    this.events.fire(event);
    if (this.activity.observe(event)) this.activityChanged.fire();
  }
}
