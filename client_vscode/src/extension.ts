/** Puts the parts together. The extension displays and forwards; every decision is the server's. */

import * as vscode from "vscode";

import { registerCommands } from "./commands";
import { showingErrors } from "./notifications";
import { Review } from "./review/commands";
import { Decisions } from "./review/decisions";
import { DraftEdits } from "./review/draftEdits";
import { DraftFiles } from "./review/draftFiles";
import { ReviewEditors } from "./review/editors";
import { InlineHunks } from "./review/inline";
import { hunkLenses } from "./review/lenses";
import { overviewExits } from "./review/overview";
import { ProposalStore } from "./review/store";
import { UndoStack } from "./review/undo";
import { ApiKey } from "./server/apiKey";
import { BundledServer } from "./server/bundled";
import { Server } from "./server/server";
import { Setup } from "./server/setup";
import { announce } from "./session/announcements";
import { CurrentSession } from "./session/current";
import { jobCommands } from "./session/jobs";
import { Models } from "./session/models";
import { pickSession } from "./session/picker";
import { Sidebar } from "./sidebar/view";
import { statusBar } from "./statusBar";
import { reportFocus } from "./tasks/focus";
import { PathSearch } from "./tasks/paths";
import { Tasks } from "./tasks/tasks";

// VS Code waits for `deactivate`, but not for a subscription, and gives it no argument.
let stopServer: (() => Promise<void>) | undefined;

export function activate(context: vscode.ExtensionContext): void {
  const log = vscode.window.createOutputChannel("Galley", { log: true });
  const bundled = new BundledServer(context, log);
  const key = new ApiKey(context);
  const server = new Server(bundled, key, log);
  const session = new CurrentSession(server, context.workspaceState);
  const setup = new Setup(server, bundled, key, () => session.activity.anyRunning);
  const models = new Models(server, session);
  const search = new PathSearch(server);
  const tasks = new Tasks(server, setup, session, search);
  const store = new ProposalStore(server, session, log);
  const files = new DraftFiles(session, store);
  const edits = new DraftEdits(session, store, files);
  const editors = new ReviewEditors(store, edits, context.workspaceState);
  const undoStack = new UndoStack(session, edits);
  const decisions = new Decisions(session, store, editors, edits, undoStack);
  const review = new Review(session, store, editors, edits, decisions, tasks);
  const sidebar = new Sidebar(server, session, models, store, tasks, search);

  context.subscriptions.push(
    log,
    setup.watchSettings(),
    models.register(),
    reportFocus(server),
    tasks.offerFixes(),
    sidebar.register(context.extensionUri),
    statusBar(server, session, store, tasks, decisions),
    files.register(),
    edits.register(),
    undoStack.register(),
    new InlineHunks(session, store).register(),
    hunkLenses(store),
    editors.register(),
    overviewExits(store, editors),
    server.onUpdate((update) => {
      const isCurrent = update.session === session.id;
      if (!isCurrent || !sidebar.visible) announce(update, isCurrent);
    }),
    // A terminal that has joined this server starts its own sessions. An idle sidebar follows them.
    session.onNewSession((id) => {
      if (!session.state?.busy && !store.files.length && !tasks.sending)
        void showingErrors(() => session.switchTo(id));
    }),
    ...registerCommands({
      ...setup.commands,
      ...models.commands,
      ...jobCommands(session),
      ...tasks.commands,
      ...review.commands,
      ...sidebar.commands,
      switchSession: () => pickSession(server, session),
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
