/** Puts the parts together. The extension displays and forwards; every decision is the server's. */

import * as vscode from "vscode";

import { PathSearch } from "./tasks/paths";
import { Tasks } from "./tasks/tasks";
import { registerCommands } from "./commands";
import { Review } from "./review/commands";
import { Documents } from "./review/documents";
import { ReviewEditors } from "./review/editors";
import { hunkLenses } from "./review/lenses";
import { ProposalStore } from "./review/store";
import { proposalTree } from "./review/tree";
import { ApiKey } from "./server/apiKey";
import { BundledServer } from "./server/bundled";
import { Server } from "./server/server";
import { Setup } from "./server/setup";
import { announce } from "./session/announcements";
import { CurrentSession } from "./session/current";
import { pickSession } from "./session/picker";
import { openLink } from "./sidebar/links";
import { Sidebar } from "./sidebar/view";
import { statusBar } from "./statusBar";

// VS Code waits for `deactivate`, but not for a subscription, and gives it no argument.
let stopServer: (() => Promise<void>) | undefined;

export function activate(context: vscode.ExtensionContext): void {
  const log = vscode.window.createOutputChannel("Galley", { log: true });
  const bundled = new BundledServer(context, log);
  const key = new ApiKey(context);
  const server = new Server(bundled, key, log);
  const session = new CurrentSession(server, context.workspaceState);
  const setup = new Setup(server, bundled, key, () => session.activity.anyRunning);
  const search = new PathSearch(server);
  const tasks = new Tasks(server, setup, session, search);
  const store = new ProposalStore(server, session, log);
  const editors = new ReviewEditors(store, context.workspaceState);
  const review = new Review(session, store, editors, tasks);
  const sidebar = new Sidebar(server, session, store, tasks, search);

  context.subscriptions.push(
    log,
    setup.watchSettings(),
    tasks.offerFixes(),
    sidebar.register(context.extensionUri),
    statusBar(server, session, store),
    new Documents(session, store).register(),
    proposalTree(store),
    hunkLenses(store),
    editors.register(),
    server.onUpdate((update) => {
      const isCurrent = update.session === session.id;
      if (!isCurrent || !sidebar.visible) announce(update, isCurrent);
    }),
    ...registerCommands({
      ...setup.commands,
      ...tasks.commands,
      ...review.commands,
      ...sidebar.commands,
      cancelRun: () => session.request("cancel", {}),
      switchSession: () => pickSession(server, session),
      openPath: ({ path, line }: { path: string; line?: number }) => openLink(path, line, store),
      showLog: () => log.show(),
    }),
  );

  stopServer = () => server.stop();
  // In a workspace where Galley has never been used, no process starts until it is.
  if (session.id) server.startInBackground();
}

export async function deactivate(): Promise<void> {
  await stopServer?.();
}
