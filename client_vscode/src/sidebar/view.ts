/** The sidebar's webview, from the extension's side: events go in, and the user's wishes come out. */

import * as vscode from "vscode";

import { mention } from "../asking/mentions";
import type { PathSearch } from "../asking/paths";
import { activePlace, placeLabel } from "../asking/place";
import type { Tasks } from "../asking/tasks";
import type { Handlers } from "../commands";
import { confirm, reporting } from "../notifications";
import type { SessionEvent } from "../protocol";
import { lineCounts, type ProposalStore } from "../review/store";
import type { Server } from "../server/server";
import type { CurrentSession } from "../session/current";
import { canOpen, openLink } from "./links";
import { VIEW_COMMANDS, type FromView, type ToView, type ViewState } from "./messages";
import { page } from "./page";

const VIEW = "galley.conversation";
/** Over a remote connection each message is a round of work, so events travel together. */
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
  private held: ToView[] | undefined = [];
  private batch: SessionEvent[] = [];
  private shownState = "";

  constructor(
    private readonly server: Server,
    private readonly session: CurrentSession,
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
      this.session.onLoaded((events) => {
        this.batch = [];
        if (!this.held) this.post({ kind: "history", events });
      }),
      this.session.onEvent((event) => this.enqueue(event)),
      this.session.onActivityChanged(showState),
      this.server.onStateChanged(showState),
      this.store.onChanged(showState),
      vscode.window.onDidChangeActiveTextEditor(showState),
      vscode.window.onDidChangeTextEditorSelection(showState),
    );
  }

  private open(view: vscode.WebviewView, folder: vscode.Uri): void {
    this.view = view;
    view.webview.options = { enableScripts: true, enableForms: false, localResourceRoots: [folder] };
    view.webview.html = page(view.webview, folder);
    view.webview.onDidReceiveMessage((message: FromView) => reporting(() => this.receive(message)));
    view.onDidDispose(() => {
      this.view = undefined;
      this.held = [];
    });
  }

  private async focus(): Promise<void> {
    await vscode.commands.executeCommand(`${VIEW}.focus`);
    this.post({ kind: "focus" });
  }

  private post(message: ToView): void {
    if (this.held) this.held.push(message);
    else void this.view?.webview.postMessage(message);
  }

  private enqueue(event: SessionEvent): void {
    if (this.held || this.batch.push(event) > 1) return;
    setTimeout(() => this.flush(), BATCH_MILLISECONDS);
  }

  private flush(): void {
    if (this.batch.length) this.post({ kind: "events", events: this.batch.splice(0) });
  }

  private showState(): void {
    if (this.held) return;
    const { files, verdict, evidence } = this.store.proposal;
    const { running, checking, waiting } = this.session.activity;
    const hunks = files.flatMap((file) => file.hunks);
    const conflicts = hunks.filter((hunk) => hunk.conflict).length;
    const place = activePlace();
    const state: ViewState = {
      server: this.server.state,
      running,
      checking,
      proposal: { files: files.length, ...lineCounts(hunks), conflicts, verdict, evidence },
      place: place && placeLabel(place),
    };
    const encoded = JSON.stringify([state, waiting]);
    if (encoded === this.shownState || !this.view) return;
    this.shownState = encoded;
    // The state follows from the events, so it must not overtake them.
    this.flush();
    this.post({ kind: "state", state });
    this.view.badge = { value: Number(waiting), tooltip: waiting ? "Waiting for your answer" : "" };
  }

  private async receive(message: FromView): Promise<unknown> {
    switch (message.kind) {
      case "ready": {
        const held = this.held ?? [];
        this.held = undefined;
        this.shownState = "";
        this.showState();
        this.session.reload();
        return held.forEach((each) => this.post(each));
      }
      case "send": {
        const { text, mode, withPlace, images } = message;
        const place = withPlace ? activePlace() : undefined;
        const accepted = await reporting(() => this.tasks.send(text, mode, place, images));
        return this.post({ kind: "sent", accepted });
      }
      case "continue":
        return this.tasks.send("Continue.", message.mode);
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
          VIEW_COMMANDS.includes(message.name) && vscode.commands.executeCommand(`galley.${message.name}`)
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
