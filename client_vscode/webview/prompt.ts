/** A question, answered in place. Once it is answered, it collapses to one line. */

import type { Prompt, QuestionKind } from "../src/protocol";
import { words } from "./code";
import { Collapsible } from "./collapsible";
import { button, element, fill, labelled, type Child } from "./dom";
import { commandButton, type Host } from "./host";
import { icon, type IconName } from "./icons";
import { Markdown } from "./markdown";

const ICONS: Record<QuestionKind, IconName> = {
  approval: "shield",
  review: "shield",
  plan: "list",
  ask: "question",
};

export class PromptView {
  readonly node = element("div", "prompt");

  constructor(
    readonly item: Prompt,
    private readonly host: Host,
  ) {}

  draw(): void {
    const { kind, heading, freeText, waiting, result } = this.item;
    if (!waiting) {
      const body = () => [...this.text(), freeText && element("p", "verbatim quiet", result)];
      return fill(this.node, new Collapsible([result], body).setStatus(ICONS[kind]).node);
    }
    const card = element(
      "section",
      `card ${kind}`,
      element("h2", "", icon(ICONS[kind]), heading),
      ...this.text(),
      element("div", "buttons", ...this.buttons()),
      freeText && this.field(),
    );
    card.ariaLabel = heading;
    card.tabIndex = -1;
    fill(this.node, card);
  }

  answer(answer: string): void {
    this.host.post({ kind: "answer", question: this.item.question, answer });
  }

  /** The card takes the focus, and not a button, so that a stray Enter approves nothing. */
  focus(): void {
    this.node.querySelector("section")?.focus();
  }

  /** What is being approved is shown exactly as it is. Only a plan or the model's question is Markdown. */
  private text(): Child[] {
    const { kind, title, subject, detail } = this.item;
    const markdown = (text: string) => new Markdown(this.host).show(text).node;
    return [
      subject && kind === "plan" && markdown(subject),
      kind === "ask" ? markdown(title) : element("p", "verbatim", title),
      subject && kind !== "plan" && element("pre", "exact", ...words(subject)),
      detail && element("p", "verbatim quiet small", detail),
    ];
  }

  private buttons(): Child[] {
    const { kind, options, offersReview } = this.item;
    return [
      offersReview && commandButton(this.host.post, "secondary", "review", "Review"),
      ...options.map(({ value, label }, index) =>
        button(index || kind === "ask" ? "secondary" : "primary", () => this.answer(value), label),
      ),
    ];
  }

  private field(): HTMLElement {
    const field = element("input");
    field.placeholder = field.ariaLabel = this.item.freeText;
    const send = () => {
      if (field.value.trim()) this.answer(field.value.trim());
    };
    field.addEventListener("keydown", (event) => {
      if (event.key === "Enter" && !event.isComposing) send();
    });
    return element("div", "field", field, labelled(button("icon-button", send, icon("up")), "Answer"));
  }
}
