/** The model and the effort of the session's next run, and the picker that changes them. */

import * as vscode from "vscode";

import type { Handlers } from "../commands";
import { escapeMarkup } from "../notifications";
import type { Choices, Commands } from "../protocol";
import type { Server } from "../server/server";
import type { CurrentSession } from "./current";

type Choice = Commands["choose"][0];
type Item = vscode.QuickPickItem & { choice: Choice };

export class Models {
  readonly commands: Handlers = {
    chooseModel: () => this.pick(),
    compact: () => this.session.request("compact", {}),
  };
  choices: Choices | undefined;
  private readonly changed = new vscode.EventEmitter<void>();
  readonly onChanged = this.changed.event;

  constructor(
    private readonly server: Server,
    private readonly session: CurrentSession,
  ) {}

  register(): vscode.Disposable {
    // A failure here would be reported again by the next task, which is when it matters.
    const refresh = () => this.server.state.kind === "running" && this.choose({}).catch(() => undefined);
    return vscode.Disposable.from(
      this.session.onLoaded(refresh),
      // A terminal that has joined may have chosen, or a settings file may have changed.
      this.session.onUpdate(({ state }) => state && !state.busy && refresh()),
      this.server.onSettingsSent(refresh),
    );
  }

  private async choose(choice: Choice): Promise<Choices> {
    const { id } = this.session;
    // The server would otherwise take the session that was shown before.
    if (!id) await this.server.request("newSession", {});
    this.choices = await this.server.request("choose", { ...choice, session: id });
    this.changed.fire();
    return this.choices;
  }

  private async pick(): Promise<void> {
    const { model, effort, models, efforts } = await this.choose({});
    const heading = (label: string): Item => ({
      label,
      kind: vscode.QuickPickItemKind.Separator,
      choice: {},
    });
    const item = (label: string, isCurrent: boolean, choice: Choice): Item => ({
      label: `$(${isCurrent ? "check" : "blank"}) ${escapeMarkup(label)}`,
      choice,
    });
    const items = [
      heading("Model"),
      ...[...new Set([...models, model])].map((each) => item(each, each === model, { model: each })),
      heading("Effort"),
      item("default effort", effort === null, { effort: "default" }),
      ...efforts.map((each) => item(`${each} effort`, each === effort, { effort: each })),
    ];
    const picker = vscode.window.createQuickPick<Item>();
    Object.assign(picker, {
      title: "Galley: Model for This Session",
      placeholder: "Choose a model or an effort",
      items,
    });
    // A stray Enter must not switch to the first model, which is the dearest.
    picker.activeItems = items.filter(({ choice }) => choice.model === model);
    const chosen = await new Promise<Item | undefined>((resolve) => {
      picker.onDidAccept(() => resolve(picker.selectedItems[0]));
      picker.onDidHide(() => resolve(undefined));
      picker.show();
    });
    picker.dispose();
    if (!chosen) return;
    await this.choose(chosen.choice);
    // Choosing has started a session.
    if (!this.session.id) await this.session.switchTo((await this.server.request("transcript", {})).session);
  }
}
