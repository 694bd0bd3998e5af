/** The box for a task, a follow-up, steering, or the answer to a question. */

import type { Mode, Prompt } from "../src/protocol";
import type { ViewState } from "../src/sidebar/messages";
import { button, element, labelled, refill } from "./dom";
import { commandButton, type Post } from "./host";
import { icon } from "./icons";
import { PastedImages } from "./images";
import { Suggestions } from "./suggestions";
import type { Unsent, UnsentMessages } from "./unsent";

const MODES: [Mode, string][] = [
  ["edit", "Edit"],
  ["plan", "Plan"],
  ["ask", "Ask"],
];

export class Composer {
  readonly node: HTMLElement;
  readonly suggestions: Suggestions;
  private readonly box = element("textarea");
  private readonly select = element("select", "", ...MODES.map(([mode, label]) => new Option(label, mode)));
  private readonly chip = button("chip", () => this.change({ withContext: !this.message.withContext }));
  private readonly send = labelled(
    button("icon-button send", () => this.submit(), icon("up")),
    "Send (Enter)",
  );
  private readonly hint = element("p", "hint quiet small", "This steers, and does not answer.");
  private readonly stop: HTMLButtonElement;
  private readonly pasted: PastedImages;
  private state: ViewState | undefined;
  private message: Unsent;
  /** The message that is on its way. It comes back into the box unless the server takes it. */
  private sending: { session: string; message: Unsent } | undefined;
  /** The question that waits, if it takes the user's own words. */
  private waiting: Prompt | undefined;
  /** The question that was on the screen when this message was begun. Only that one can take it as its answer. */
  private begunAt: Prompt | undefined;

  constructor(
    private readonly post: Post,
    private readonly unsent: UnsentMessages,
  ) {
    const { box, select } = this;
    this.message = { text: "", withContext: true, images: [] };
    this.suggestions = new Suggestions(box, post);
    this.pasted = new PastedImages(box, post, (images) => this.change({ images }));
    this.stop = commandButton(post, "secondary stop", "cancelRun", "Stop");
    select.title = "Edit changes the draft. Plan first offers a plan. Ask only answers.";
    select.ariaLabel = "Mode";
    select.addEventListener("change", () => this.change({ mode: select.value as Mode }));
    box.ariaLabel = "Message to Galley";
    box.rows = 1;
    box.addEventListener("input", () => this.change({ text: box.value }));
    box.addEventListener("keydown", (event) => this.press(event));
    const mode = element("span", "mode", select, icon("chevron"));
    const tools = element("div", "tools", mode, this.chip, element("span", "gap"), this.stop, this.send);
    this.node = element("div", "composer", this.suggestions.node, this.pasted.node, box, this.hint, tools);
    this.draw();
  }

  show(state: ViewState, prompt: Prompt | undefined): void {
    const previous = this.state?.sessionId;
    this.state = state;
    this.waiting = prompt?.freeText ? prompt : undefined;
    if (previous === "" && state.sessionId && (this.sending?.session === "" || !state.session?.started)) {
      // A message or the choice of a model has started this session. What is in the box belongs to it.
      this.unsent.set("", undefined);
      if (this.sending) this.sending.session = state.sessionId;
      this.change({});
    } else if (previous !== state.sessionId) {
      const typed = previous === undefined ? this.message.text : "";
      const stored = this.unsent.get(state.sessionId);
      this.message = { ...stored, text: stored.text + typed };
    }
    this.draw();
  }

  focus(): void {
    this.box.focus();
  }

  insert(text: string): void {
    const before = this.message.text;
    this.change({ text: before + (/\S$/.test(before) ? " " : "") + text });
  }

  sent(accepted: boolean): void {
    const { sending } = this;
    this.sending = undefined;
    if (sending && sending.session !== this.session) {
      if (accepted) this.unsent.set(sending.session, undefined);
      this.draw();
    } else if (sending && !accepted) {
      this.change(joined(sending.message, this.message));
    } else {
      // The session now has the mode that was picked.
      this.change(this.message.text ? {} : { mode: undefined });
    }
  }

  private get session(): string {
    return this.state?.sessionId ?? "";
  }

  private get question(): Prompt | undefined {
    return !this.message.text || this.begunAt === this.waiting ? this.waiting : undefined;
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
    const { message, question } = this;
    const [text, mode] = [message.text.trim(), this.select.value as Mode];
    this.post({ kind: "send", ...message, text, mode, question: question?.question });
    this.sending = { session: this.session, message };
    this.change({ text: "", images: [] });
  }

  private change(changes: Partial<Unsent>): void {
    if (!this.message.text) this.begunAt = this.waiting;
    const message = (this.message = { ...this.message, ...changes });
    const sending = this.sending?.session === this.session ? this.sending.message : undefined;
    if (this.state) this.unsent.set(this.session, sending ? joined(sending, message) : message);
    this.draw();
  }

  private draw(): void {
    const { box, chip, message } = this;
    const { session, context, sending } = this.state ?? {};
    const idle = session?.started ? "Follow up" : "Describe a task. @ adds a file";
    if (box.value !== message.text) box.value = message.text;
    box.placeholder = this.question?.freeText ?? (session?.running ? "Steer the run" : idle);
    this.hint.hidden = this.question === this.waiting;
    this.select.value = message.mode ?? session?.mode ?? "edit";
    this.pasted.show(message.images);
    this.send.disabled = this.sending !== undefined || !message.text.trim();
    this.stop.hidden = !session?.busy && sending === undefined;
    chip.hidden = !context;
    chip.ariaPressed = String(message.withContext);
    chip.title = message.withContext
      ? "The active file goes along. Click to leave it out."
      : "Click to send the active file along.";
    refill(chip, context, () => [icon("file"), element("span", "", context)]);
  }
}

function joined(first: Unsent, second: Unsent): Unsent {
  const text = [first.text, second.text].filter(Boolean).join("\n");
  return { ...second, text, images: [...first.images, ...second.images] };
}
