/** A question, answered in place. Once it is answered, it shrinks to a line. */

import type { EventOf } from "../src/protocol";
import { button, element, fill, labelled, type Child } from "./dom";
import { Fold } from "./fold";
import { commandButton, type Page } from "./host";
import { icon, type IconName } from "./icons";
import { Markdown } from "./markdown";

type Question = EventOf<"question">;

interface Look {
  heading: string;
  mark: IconName;
  /** For each option: its button, and what it says once it is chosen. */
  options: Map<string, [string, string]>;
}

const LOOKS: Record<Question["kind"], Look> = {
  approval: {
    heading: "Approval needed",
    mark: "shield",
    options: new Map([
      ["allow", ["Allow Once", "Allowed once"]],
      ["session", ["This Session", "Allowed for this session"]],
      ["always", ["Always", "Always allowed"]],
      ["deny", ["Deny", "Denied"]],
    ]),
  },
  review: {
    heading: "Review first?",
    mark: "shield",
    options: new Map([
      ["allow", ["Go On", "Went on"]],
      ["deny", ["Call It Off", "Called off"]],
    ]),
  },
  plan: {
    heading: "Plan ready",
    mark: "list",
    options: new Map([
      ["approve", ["Carry It Out", "Plan approved"]],
      ["reject", ["Reject", "Plan rejected"]],
    ]),
  },
  ask: { heading: "Question", mark: "question", options: new Map() },
};

export class QuestionCard {
  readonly node = element("div", "question");
  readonly takesText: boolean;
  private readonly look: Look;

  /** `said` is the reply before it, which a plan's question repeats. */
  constructor(
    readonly question: Question,
    private readonly said: string,
    private readonly page: Page,
  ) {
    this.look = LOOKS[question.kind];
    this.takesText = question.kind === "ask" || question.kind === "plan";
    const card = element(
      "section",
      `card ${question.kind}`,
      element("h2", "", icon(this.look.mark), this.look.heading),
      ...this.text(),
      element("div", "buttons", ...this.buttons()),
      this.takesText && this.field(),
    );
    card.ariaLabel = this.look.heading;
    card.tabIndex = -1;
    this.node.append(card);
  }

  answer(answer: string): void {
    this.page.post({ kind: "answer", question: this.question.id, answer });
  }

  /** The card itself takes it, so that a stray Enter approves nothing. */
  focus(): void {
    this.node.querySelector("section")?.focus();
  }

  close(answer: string | null): void {
    const words =
      answer === null ? "Not answered" : (this.look.options.get(answer)?.[1] ?? `You answered: ${answer}`);
    const body = () => [...this.text(), this.takesText && element("p", "verbatim quiet", words)];
    fill(this.node, new Fold([words], body).set(this.look.mark).node);
  }

  private text(): Child[] {
    const { text } = this.question;
    if (this.takesText) {
      const said = this.said.trim();
      const repeats = this.question.kind === "plan" && text.startsWith(said);
      return [new Markdown(this.page).show(repeats ? text.slice(said.length) : text).node];
    }
    // What is being approved is shown exactly, never as Markdown. The server's own words come first.
    const [words, ...subject] = text.split("\n\n");
    const scope = this.question.options.includes("session") && subject.length > 1 ? subject.pop() : undefined;
    return [
      element("p", "verbatim", words),
      subject.length > 0 && element("pre", "exact", subject.join("\n\n")),
      scope && element("p", "verbatim quiet small", scope),
    ];
  }

  private buttons(): HTMLElement[] {
    const { kind, options } = this.question;
    const buttons = options.map((option, index) => {
      const label = this.look.options.get(option)?.[0] ?? option;
      return button(index || kind === "ask" ? "secondary" : "primary", () => this.answer(option), label);
    });
    if (kind === "review") buttons.unshift(commandButton(this.page.post, "secondary", "review", "Review"));
    return buttons;
  }

  private field(): HTMLElement {
    const field = element("input");
    const other = this.question.options.length ? "Another answer" : "Your answer";
    field.placeholder = field.ariaLabel = this.question.kind === "plan" ? "What to change" : other;
    const send = () => {
      if (field.value.trim()) this.answer(field.value.trim());
    };
    field.addEventListener("keydown", (event) => {
      if (event.key === "Enter" && !event.isComposing) send();
    });
    return element("div", "field", field, labelled(button("icon-button", send, icon("up")), "Answer"));
  }
}
