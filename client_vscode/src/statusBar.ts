/** The state and the session's cost, at a glance. */

import * as vscode from "vscode";

import { setContext } from "./commands";
import type { ProposalStore } from "./review/store";
import type { Server } from "./server/server";
import type { CurrentSession } from "./session/current";
import { count, spent } from "./wording";

interface Look {
  icon: string;
  state?: string;
  command?: string;
  alert?: "warning" | "error";
}

export function statusBar(server: Server, session: CurrentSession, store: ProposalStore): vscode.Disposable {
  const item = vscode.window.createStatusBarItem("status", vscode.StatusBarAlignment.Right, 100);
  item.name = "Galley";

  function look(): Look {
    const { activity } = session;
    const files = store.proposal.files.length;
    if (server.state.kind === "failed") return { icon: "error", state: "stopped", alert: "error" };
    if (server.state.kind === "missing") return { icon: "cloud-download", state: "not installed" };
    if (server.state.kind === "starting") return { icon: "loading~spin", state: "starting" };
    if (activity.waiting) return { icon: "bell-dot", state: "waiting for you", alert: "warning" };
    if (activity.checking) return { icon: "loading~spin", state: "checking" };
    if (activity.running) return { icon: "loading~spin", state: "working" };
    if (!files) return { icon: "comment-discussion" };
    return { icon: "diff-multiple", state: `${count(files, "file")} to review`, command: "galley.review" };
  }

  function update(): void {
    const { icon, state, command, alert } = look();
    const { cost, tokens, running, checking } = session.activity;
    const label = `Galley${state ? `: ${state}` : ""}${tokens ? ` · ${spent(cost, tokens)}` : ""}`;
    item.text = `$(${icon}) ${label}`;
    item.accessibilityInformation = { label };
    item.tooltip = tokens
      ? `This session has used ${count(tokens, "token")}.${cost === null ? " Their price is unknown." : ""}`
      : "Open Galley";
    item.command = command ?? "galley.followUp";
    item.backgroundColor = alert && new vscode.ThemeColor(`statusBarItem.${alert}Background`);
    setContext("busy", running || checking);
  }

  update();
  item.show();
  return vscode.Disposable.from(
    item,
    session.onActivityChanged(update),
    server.onStateChanged(update),
    store.onChanged(update),
  );
}
