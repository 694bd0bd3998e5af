/** The list of stored sessions, to resume or delete one. */

import * as vscode from "vscode";

import { confirm, escapeMarkup, showingErrors } from "../notifications";
import type { SessionSummary } from "../protocol";
import type { Server } from "../server/server";
import { count, dollars } from "../wording";
import type { CurrentSession } from "./current";

interface Item extends vscode.QuickPickItem {
  summary: SessionSummary;
}

export async function pickSession(server: Server, current: CurrentSession): Promise<void> {
  const summaries = await server.request("sessions", {});
  if (!summaries.length) throw new Error("This workspace has no sessions yet. Run a task first.");
  const picker = vscode.window.createQuickPick<Item>();
  picker.title = "Galley: Sessions";
  picker.placeholder = "Choose a session to resume";
  picker.items = summaries.map((summary) => item(summary, summary.session === current.id));
  picker.onDidHide(() => picker.dispose());
  picker.onDidAccept(() => {
    const [chosen] = picker.selectedItems;
    picker.hide();
    if (chosen) void vscode.commands.executeCommand("galley.openSession", chosen.summary.session);
  });
  picker.onDidTriggerItemButton(({ item: { summary } }) => {
    picker.hide();
    void showingErrors(async () => {
      await confirm("Delete this session, with its conversation and its draft?", summary.title, "Delete");
      await server.request("deleteSession", { session: summary.session });
      if (summary.session === current.id) await current.switchTo(undefined);
    });
  });
  picker.show();
}

function item(summary: SessionSummary, isCurrent: boolean): Item {
  const facts = [
    new Date(summary.updated * 1000).toLocaleString(vscode.env.language, {
      dateStyle: "medium",
      timeStyle: "short",
    }),
    summary.running ? "running" : summary.outcome,
    summary.files && `${count(summary.files, "file")} pending`,
    summary.cost && dollars(summary.cost),
  ];
  return {
    summary,
    label: escapeMarkup(summary.title),
    description: isCurrent ? "current" : "",
    detail: facts.filter(Boolean).join(" · "),
    iconPath: new vscode.ThemeIcon(summary.running ? "loading~spin" : "comment-discussion"),
    buttons: [{ iconPath: new vscode.ThemeIcon("trash"), tooltip: "Delete Session" }],
  };
}
