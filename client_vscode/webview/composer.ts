/** The box for a task, a follow-up, steering, or the answer to a question. */

import type { Mode } from "../src/protocol";
import { button, element, fill, labelled } from "./dom";
import { commandButton, type Post, type Unsent } from "./host";
import { icon } from "./icons";
import { PastedImages } from "./images";
import type { PromptView } from "./prompt";
import { Suggestions } from "./suggestions";

const MODES: [Mode, string][] = [
  ["edit", "Edit"],
  ["plan", "Plan"],
  ["ask", "Ask"],
];

export interface Situation {
  isFirst: boolean;
  mode: Mode;
  running: boolean;
  busy: boolean;
  place: string | undefined;
  question: PromptView | undefined;
}

export class Composer {
  readonly node: HTMLElement;
  readonly suggestions: Suggestions;
  private readonly box = element("textarea");
  private readonly mode = element("select", "", ...MODES.map(([mode, label]) => new Option(label, mode)));
  private readonly place = button("chip", () => this.attachPlace(!this.withContext));
  private readonly send = labelled(
    button("icon-button send", () => this.submit(), icon("up")),
    "Send (Enter)",
  );
  private readonly stop: HTMLButtonElement;
  private readonly pasted: PastedImages;
  private withContext = true;
  private lastMode: Mode = "edit";
  private question: PromptView | undefined;
  /** The text stays in the box until the server has taken it. */
  private sending: string | undefined;

  constructor(
    private readonly post: Post,
    private readonly unsent: Unsent,
  ) {
    const { box, mode } = this;
    this.suggestions = new Suggestions(box, post);
    this.pasted = new PastedImages(box, post);
    this.stop = labelled(commandButton(post, "icon-button", "cancelRun", icon("stop")), "Cancel the Run");
    mode.title = "Edit changes the draft. Plan first offers a plan. Ask only answers.";
    mode.ariaLabel = "Mode";
    box.ariaLabel = "Message to Galley";
    box.rows = 1;
    box.value = unsent.getState() ?? "";
    box.addEventListener("input", () => this.changed());
    box.addEventListener("keydown", (event) => this.press(event));
    const tools = element("div", "tools", mode, this.place, element("span", "gap"), this.stop, this.send);
    this.node = element("div", "composer", this.suggestions.node, this.pasted.node, box, tools);
    this.attachPlace(true);
    this.changed();
  }

  show({ isFirst, mode, running, busy, place, question }: Situation): void {
    // A follow-up keeps the last run's mode, until the user picks another.
    if (mode !== this.lastMode) this.mode.value = this.lastMode = mode;
    this.question = question?.item.freeText ? question : undefined;
    const idle = isFirst ? "Describe a task. @ adds a file" : "Follow up";
    this.box.placeholder = this.question ? "Answer" : running ? "Steer the run" : idle;
    this.stop.hidden = !busy;
    this.mode.hidden = running;
    this.place.hidden = !place;
    if (this.place.textContent !== place) fill(this.place, icon("file"), element("span", "", place));
  }

  focus(): void {
    this.box.focus();
  }

  insert(text: string): void {
    const { value } = this.box;
    this.box.value = value + (/\S$/.test(value) ? " " : "") + text;
    this.changed();
  }

  sent(accepted: boolean): void {
    if (accepted && this.sending !== undefined) {
      // The user may have typed on meanwhile.
      if (this.box.value.startsWith(this.sending)) this.box.value = this.box.value.slice(this.sending.length);
      this.pasted.set([]);
    }
    this.sending = undefined;
    this.changed();
  }

  private press(event: KeyboardEvent): void {
    if (event.isComposing) return;
    if (this.suggestions.press(event.key)) {
      event.preventDefault();
    } else if (event.key === "Enter" && !event.shiftKey) {
      event.preventDefault();
      this.submit();
    }
  }

  private submit(): void {
    if (this.send.disabled) return;
    const text = this.box.value.trim();
    if (this.question) {
      this.question.answer(text);
      this.box.value = "";
    } else {
      this.sending = this.box.value;
      const { images } = this.pasted;
      this.post({ kind: "send", text, mode: this.mode.value as Mode, withContext: this.withContext, images });
    }
    this.changed();
  }

  private attachPlace(attach: boolean): void {
    this.withContext = attach;
    this.place.ariaPressed = String(attach);
    this.place.title = attach
      ? "The active file goes along. Click to leave it out."
      : "Click to send the active file along.";
  }

  private changed(): void {
    this.send.disabled = this.sending !== undefined || !this.box.value.trim();
    this.unsent.setState(this.box.value);
  }
}
