/** The state and the session's cost, at a glance. */

import * as vscode from "vscode";

import { setContext } from "./commands";
import type { ProposalStore } from "./review/store";
import type { Server } from "./server/server";
import type { CurrentSession } from "./session/current";
import { count, dollars } from "./wording";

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
    const { running, busy } = session.state ?? {};
    const files = store.proposal.files.length;
    if (server.state.kind === "failed") return { icon: "error", state: "stopped", alert: "error" };
    if (server.state.kind === "missing") return { icon: "cloud-download", state: "not installed" };
    if (server.state.kind === "starting") return { icon: "loading~spin", state: "starting" };
    if (session.isWaiting) return { icon: "bell-dot", state: "waiting for you", alert: "warning" };
    if (busy) return { icon: "loading~spin", state: running ? "working" : "checking" };
    if (!files) return { icon: "comment-discussion" };
    return { icon: "diff-multiple", state: `${count(files, "file")} to review`, command: "galley.review" };
  }

  function update(): void {
    const { icon, state, command, alert } = look();
    const { cost, busy = false } = session.state ?? {};
    const label = `Galley${state ? `: ${state}` : ""}${cost ? ` · ${dollars(cost)}` : ""}`;
    item.text = `$(${icon}) ${label}`;
    item.accessibilityInformation = { label };
    item.tooltip = cost ? `This session has cost ${dollars(cost)}.` : "Open Galley";
    item.command = command ?? "galley.followUp";
    item.backgroundColor = alert && new vscode.ThemeColor(`statusBarItem.${alert}Background`);
    setContext("busy", busy);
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
