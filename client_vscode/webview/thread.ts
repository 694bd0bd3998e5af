/** The replies and steps of one run, or of one helper inside its `delegate` call. */

import type { EventOf, Mode, SessionEvent } from "../src/protocol";
import { count } from "../src/wording";
import type { Page } from "./host";
import { ending, note, userMessage } from "./notes";
import { QuestionCard } from "./question";
import { Reply } from "./reply";
import { Step } from "./step";

export class Thread {
  readonly questions = new Map<string, QuestionCard>();
  private readonly steps = new Map<string, Step>();
  /** By step, not by id: some servers give a later call the id of an earlier one. */
  private readonly helpers = new Map<Step, Thread>();
  /** What continuing this run would take. */
  mode: Mode = "edit";
  private reply: Reply | undefined;
  private streaming = false;
  private undrawn = false;
  /** A dropped reply's reason, which is left out when the run's ending gives it too. */
  private setback: HTMLElement | undefined;
  private lastTally: { key: string; total: number; node: HTMLElement } | undefined;

  constructor(
    readonly node: HTMLElement,
    private readonly page: Page,
  ) {}

  helper(call: string): Thread | undefined {
    const step = this.steps.get(call);
    if (step && !this.helpers.has(step)) this.helpers.set(step, new Thread(step.nested, this.page));
    return step && this.helpers.get(step);
  }

  /** Streamed text is parsed once for a batch of events, not once for each. */
  draw(): void {
    if (this.undrawn) this.reply?.draw();
    this.undrawn = false;
    this.helpers.forEach((helper) => helper.draw());
  }

  abandon(): void {
    this.steps.forEach((step) => step.abandon());
    this.helpers.forEach((helper) => helper.abandon());
    this.steps.clear();
  }

  observe(event: SessionEvent): void {
    switch (event.type) {
      case "run_started":
        this.mode = event.mode;
        return this.node.append(userMessage(event, this.page));
      case "steered":
        return this.node.append(userMessage(event, this.page));
      case "request_started":
        this.draw();
        this.reply = new Reply(this.page);
        this.streaming = true;
        this.setback = undefined;
        return this.node.append(this.reply.node);
      case "text_delta":
        this.undrawn = true;
        return this.reply?.stream(event.text, event.thinking);
      case "reply_finished":
        this.undrawn = true;
        this.streaming = false;
        return this.reply?.finish(event.content);
      case "reply_dropped":
        return this.drop(event);
      case "tool_started":
        return this.reply?.node.append(this.start(event.id, event));
      case "tool_output":
        return this.steps.get(event.id)?.stream(event.text);
      case "tool_finished":
        return this.steps.get(event.id)?.finish(event);
      case "check_started": {
        const { id, command } = event;
        return this.node.append(
          this.start(id, { name: "check", input: { command }, title: `Check ${command}` }),
        );
      }
      case "check_finished":
        return this.steps.get(event.id)?.exited(event);
      case "question": {
        const card = new QuestionCard(event, this.reply?.text ?? "", this.page);
        this.questions.set(event.id, card);
        return this.node.append(card.node);
      }
      case "question_answered": {
        const card = this.questions.get(event.id);
        if (card?.question.kind === "plan" && event.answer === "approve") this.mode = "edit";
        card?.close(event.answer);
        return void this.questions.delete(event.id);
      }
      case "run_finished":
        this.setback?.remove();
        this.abandon();
        return this.node.append(ending(event, this.mode, this.page));
      case "applied":
      case "reverted":
        return this.tally(event);
      default:
        return this.node.append(...remark(event));
    }
  }

  private start(id: string, call: ConstructorParameters<typeof Step>[0]): HTMLElement {
    const step = new Step(call, this.page);
    this.steps.set(id, step);
    return step.node;
  }

  private drop({ reason, retryIn }: EventOf<"reply_dropped">): void {
    if (this.streaming) this.reply?.node.remove();
    this.streaming = false;
    this.setback = note("warning", "", retryIn === null ? reason : `${reason} Trying again.`);
    this.node.append(this.setback);
  }

  /** One accept or revert is reported in parts, as its files arrive. */
  private tally(event: EventOf<"applied"> | EventOf<"reverted">): void {
    const key = `${event.type} ${event.id}`;
    const earlier = this.lastTally?.key === key ? this.lastTally : undefined;
    const total = (event.type === "applied" ? event.hunks : event.paths).length + (earlier?.total ?? 0);
    const node =
      event.type === "applied"
        ? note("check", "", `You accepted ${count(total, "hunk")}`)
        : note("rewind", "", `You reverted ${count(total, "file")}`);
    earlier?.node.remove();
    this.lastTally = { key, total, node };
    this.node.append(node);
  }
}

function remark(event: SessionEvent): HTMLElement[] {
  switch (event.type) {
    case "notice":
      return [note(event.level, event.level, event.text)];
    case "remembered":
      return [note("bookmark", "", `Remembered ${event.key}: ${event.value}`)];
    case "compacted": {
      const sizes = `${event.tokensBefore.toLocaleString("en")} to ${count(event.tokensAfter, "token")}`;
      return [note("fold", "", `Summarised the earlier steps, from ${sizes}`)];
    }
    case "discarded":
      return [note("close", "", `You discarded ${count(event.hunks.length, "hunk")}`)];
    default:
      return [];
  }
}
