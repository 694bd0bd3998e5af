/** The state and the session's cost, at a glance. */

import * as vscode from "vscode";

import { setContext } from "./commands";
import type { Decisions } from "./review/decisions";
import type { ProposalStore } from "./review/store";
import type { Server } from "./server/server";
import type { CurrentSession } from "./session/current";
import type { Tasks } from "./tasks/tasks";
import { count, dollars } from "./wording";

interface Look {
  icon: string;
  state?: string;
  command?: [name: string, ...args: unknown[]];
  alert?: "warning" | "error";
}

export function statusBar(
  server: Server,
  session: CurrentSession,
  store: ProposalStore,
  tasks: Tasks,
  decisions: Decisions,
): vscode.Disposable {
  const item = vscode.window.createStatusBarItem("status", vscode.StatusBarAlignment.Right, 100);
  item.name = "Galley";

  function look(): Look {
    const { running, busy } = session.state ?? {};
    const files = store.files.length;
    if (server.state.kind === "failed") return { icon: "error", state: "stopped", alert: "error" };
    if (server.state.kind === "missing") return { icon: "cloud-download", state: "not installed" };
    if (server.state.kind === "starting") return { icon: "loading~spin", state: "starting" };
    if (decisions.isBusy) return { icon: "loading~spin", state: "updating" };
    if (session.isWaiting) return { icon: "bell-dot", state: "waiting for you", alert: "warning" };
    const [other] = session.activity.waitingSessions;
    if (other) {
      const command: Look["command"] = ["galley.openSession", other];
      return { icon: "bell-dot", state: "another session is waiting", alert: "warning", command };
    }
    if (server.hasCrashed && !busy)
      return { icon: "warning", state: "restarted after a crash", alert: "warning" };
    if (tasks.sending) return { icon: "loading~spin", state: "working" };
    if (busy) return { icon: "loading~spin", state: running ? "working" : "checking" };
    if (!files) return { icon: "comment-discussion" };
    return { icon: "diff-multiple", state: `${count(files, "file")} to review`, command: ["galley.review"] };
  }

  function update(): void {
    const { icon, state, command, alert } = look();
    const { cost, busy = false } = session.state ?? {};
    const label = `Galley${state ? `: ${state}` : ""}${cost ? ` · ${dollars(cost)}` : ""}`;
    item.text = `$(${icon}) ${label}`;
    item.accessibilityInformation = { label };
    item.tooltip = cost ? `This session has cost ${dollars(cost)}.` : "Open Galley";
    const [name, ...args] = command ?? ["galley.followUp"];
    item.command = { title: label, command: name, arguments: args };
    item.backgroundColor = alert && new vscode.ThemeColor(`statusBarItem.${alert}Background`);
    setContext("busy", busy || tasks.sending !== undefined);
  }

  update();
  item.show();
  return vscode.Disposable.from(
    item,
    session.onActivityChanged(update),
    server.onStateChanged(update),
    server.onCrashDismissed(update),
    store.onChanged(update),
    tasks.onSendingChanged(update),
    decisions.onBusyChanged(update),
  );
}
