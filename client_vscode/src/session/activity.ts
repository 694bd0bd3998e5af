import type { SessionEvent } from "../protocol";
import { tokensIn } from "../wording";

/** What a session is doing and what it has cost, as its events tell. */
export class Activity {
  running = false;
  checking = false;
  cost: number | null = 0;
  tokens = 0;
  private readonly questions = new Set<string>();

  get waiting(): boolean {
    return this.questions.size > 0;
  }

  /** Returns whether anything changed. */
  observe(event: SessionEvent): boolean {
    switch (event.type) {
      case "run_started":
      case "run_finished":
        this.running = event.type === "run_started";
        this.checking = false;
        return true;
      case "check_started":
      case "check_finished":
        this.checking = event.type === "check_started";
        return true;
      case "question":
        this.questions.add(event.id);
        return true;
      case "question_answered":
        return this.questions.delete(event.id);
      case "reply_finished":
      case "reply_dropped":
      case "compacted":
        this.cost = this.cost === null || event.usage.cost === null ? null : this.cost + event.usage.cost;
        this.tokens += tokensIn(event.usage);
        return true;
      default:
        return false;
    }
  }
}
