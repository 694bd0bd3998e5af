/** The extension's side of the sidebar: it sends the transcript to the webview, and carries out what the user does there. */

import * as vscode from "vscode";

import { mention } from "../tasks/mentions";
import type { PathSearch } from "../tasks/paths";
import { activeContext, contextLabel } from "../tasks/editorContext";
import type { Tasks } from "../tasks/tasks";
import type { Handlers } from "../commands";
import { confirm, showingErrors } from "../notifications";
import type { Update } from "../protocol";
import type { ProposalStore } from "../review/store";
import type { Server } from "../server/server";
import type { CurrentSession } from "../session/current";
import type { Models } from "../session/models";
import { canOpen, openLink } from "./links";
import { VIEW_COMMANDS, type FromView, type ToView, type ViewState } from "./messages";
import { page } from "./page";
import { summarise } from "./summary";

const VIEW = "galley.conversation";
/** Over a remote connection each message is costly, so updates are sent in batches. */
const BATCH_MILLISECONDS = 25;

export class Sidebar {
  readonly commands: Handlers = {
    followUp: () => this.focus(),
    newSession: async () => {
      await this.session.switchTo(undefined);
      await this.focus();
    },
    openSession: async (id: string) => {
      if (id !== this.session.id) await this.session.switchTo(id);
      await this.focus();
    },
    addFile: async (file: vscode.Uri, selected: vscode.Uri[] | undefined) => {
      const root = vscode.workspace.workspaceFolders?.[0];
      const name = (uri: vscode.Uri) =>
        vscode.workspace.getWorkspaceFolder(uri) === root
          ? vscode.workspace.asRelativePath(uri, false)
          : uri.fsPath;
      this.post({ kind: "insert", text: (selected ?? [file]).map((uri) => mention(name(uri))).join("") });
      await this.focus();
    },
  };
  private view: vscode.WebviewView | undefined;
  /** Messages for a page that has not loaded yet; undefined once it has. */
  private queued: ToView[] | undefined = [];
  private batch: Update[] = [];
  private shownState = "";

  constructor(
    private readonly server: Server,
    private readonly session: CurrentSession,
    private readonly models: Models,
    private readonly store: ProposalStore,
    private readonly tasks: Tasks,
    private readonly search: PathSearch,
  ) {}

  get visible(): boolean {
    return this.view?.visible ?? false;
  }

  register(extension: vscode.Uri): vscode.Disposable {
    const showState = () => this.showState();
    return vscode.Disposable.from(
      vscode.window.registerWebviewViewProvider(
        VIEW,
        { resolveWebviewView: (view) => this.open(view, vscode.Uri.joinPath(extension, "dist", "webview")) },
        { webviewOptions: { retainContextWhenHidden: true } },
      ),
      this.session.onLoaded((snapshot) => {
        this.batch = [];
        if (!this.queued) this.post({ kind: "transcript", snapshot });
      }),
      this.session.onUpdate((update) => this.enqueue(update)),
      this.session.onActivityChanged(showState),
      this.server.onStateChanged(showState),
      this.models.onChanged(showState),
      this.tasks.onSendingChanged(showState),
      this.store.onChanged(() => this.showProposal()),
      vscode.window.onDidChangeActiveTextEditor(showState),
      vscode.window.onDidChangeTextEditorSelection(showState),
    );
  }

  private open(view: vscode.WebviewView, folder: vscode.Uri): void {
    this.view = view;
    view.webview.options = { enableScripts: true, enableForms: false, localResourceRoots: [folder] };
    view.webview.html = page(view.webview, folder);
    view.webview.onDidReceiveMessage((message: FromView) => showingErrors(() => this.receive(message)));
    view.onDidChangeVisibility(() => view.visible && this.server.dismissCrash());
    view.onDidDispose(() => {
      this.view = undefined;
      this.queued = [];
    });
  }

  private async focus(): Promise<void> {
    this.server.dismissCrash();
    await vscode.commands.executeCommand(`${VIEW}.focus`);
    this.post({ kind: "focus" });
  }

  private post(message: ToView): void {
    if (this.queued) this.queued.push(message);
    else void this.view?.webview.postMessage(message);
  }

  private enqueue(update: Update): void {
    if (this.queued || this.batch.push(update) > 1) return;
    setTimeout(() => this.flush(), BATCH_MILLISECONDS);
  }

  private flush(): void {
    if (this.batch.length) this.post({ kind: "updates", updates: this.batch.splice(0) });
  }

  private showState(): void {
    if (this.queued || !this.view) return;
    const [context, { choices }] = [activeContext(), this.models];
    const state: ViewState = {
      server: this.server.state,
      sessionId: this.session.id ?? "",
      session: this.session.state,
      model: [choices?.model, choices?.effort].filter(Boolean).join(" · "),
      sending: this.tasks.sending,
      context: context && contextLabel(context),
    };
    const waiting = this.session.isWaiting;
    const encoded = JSON.stringify([state, waiting]);
    if (encoded === this.shownState) return;
    this.shownState = encoded;
    // The state follows from the updates, so it must not arrive before them.
    this.flush();
    this.post({ kind: "state", state });
    this.view.badge = { value: Number(waiting), tooltip: waiting ? "Waiting for your answer" : "" };
  }

  private showProposal(): void {
    const { proposal } = this.store;
    if (!this.queued) this.post({ kind: "proposal", proposal: proposal && summarise(proposal) });
  }

  private async receive(message: FromView): Promise<unknown> {
    switch (message.kind) {
      case "ready": {
        const queued = this.queued ?? [];
        this.queued = undefined;
        this.shownState = "";
        this.showState();
        this.showProposal();
        this.session.reload();
        return queued.forEach((each) => this.post(each));
      }
      case "send": {
        const { text: task, mode, withContext, images, question } = message;
        const context = withContext ? activeContext() : undefined;
        const accepted = await showingErrors(() =>
          this.tasks.send({ task, mode, images }, context, question),
        );
        return this.post({ kind: "sent", accepted });
      }
      case "continue":
        if (this.session.state?.running || this.tasks.sending) return;
        return this.tasks.send({ task: "Continue.", mode: message.mode });
      case "answer":
        return this.session.request("answer", { question: message.question, answer: message.answer });
      case "rewind": {
        const detail = "The conversation and the draft go back to how they were. Your files do not change.";
        await confirm("Rewind to before this message?", detail, "Rewind");
        await this.session.request("rewind", { run: message.run });
        return this.post({ kind: "insert", text: message.task });
      }
      case "command":
        return (
          VIEW_COMMANDS.includes(message.name) &&
          vscode.commands.executeCommand(`galley.${message.name}`, message.argument)
        );
      case "suggest":
        return this.post({
          kind: "suggestions",
          query: message.query,
          paths: await this.search.matching(message.query),
        });
      case "findFiles": {
        const found = await Promise.all(message.paths.map((path) => canOpen(path, this.store)));
        const those = (exist: boolean) => message.paths.filter((_, index) => found[index] === exist);
        return this.post({ kind: "files", existing: those(true), missing: those(false) });
      }
      case "open":
        return openLink(message.path, message.line, this.store);
      case "copy":
        return vscode.env.clipboard.writeText(message.text);
      case "refuse":
        throw new Error(message.reason);
    }
  }
}
