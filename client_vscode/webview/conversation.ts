/** A session's runs, in order, built from its events. */

import type { Mode, PlanStep, SessionEvent } from "../src/protocol";
import { element } from "./dom";
import type { Page } from "./host";
import type { QuestionCard } from "./question";
import { Thread } from "./thread";

interface Run {
  id: string;
  thread: Thread;
  plan: PlanStep[];
}

export class Conversation {
  readonly node = element("div", "conversation");
  private runs: Run[] = [];

  constructor(private readonly page: Page) {}

  get isEmpty(): boolean {
    return !this.runs.length;
  }

  get plan(): PlanStep[] | undefined {
    return this.runs.at(-1)?.plan;
  }

  get mode(): Mode {
    return this.runs.at(-1)?.thread.mode ?? "edit";
  }

  get question(): QuestionCard | undefined {
    return this.runs.at(-1)?.thread.questions.values().next().value;
  }

  clear(): void {
    this.runs = [];
    this.node.replaceChildren();
  }

  add(events: SessionEvent[]): void {
    for (const event of events) this.observe(event);
    this.runs.at(-1)?.thread.draw();
  }

  /** Nothing is under way any more, whatever the events left open. */
  rest(): void {
    this.runs.at(-1)?.thread.abandon();
  }

  private observe(event: SessionEvent): void {
    if (event.type === "run_started") this.begin(event.run);
    const run = this.runs.at(-1);
    if (event.type === "rewound") {
      const from = this.runs.findIndex(({ id }) => id === event.to);
      if (from >= 0) for (const { thread } of this.runs.splice(from)) thread.node.remove();
    } else if (event.type === "plan_updated" && run) {
      run.plan = event.steps;
    } else {
      const isOwn = !event.helper || event.type === "question" || event.type === "question_answered";
      (isOwn ? run?.thread : run?.thread.helper(event.helper))?.observe(event);
    }
  }

  /** A plan with work left carries over into the next run. */
  private begin(id: string): void {
    this.runs.at(-1)?.thread.draw();
    this.rest();
    const plan = this.plan?.some(({ status }) => status !== "done") ? this.plan : [];
    const thread = new Thread(this.node.appendChild(element("article", "run")), this.page);
    this.runs.push({ id, thread, plan });
  }
}
