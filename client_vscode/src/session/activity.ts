import type { Update } from "../protocol";

/** Which of this window's sessions are running, and which wait for an answer. */
export class Activity {
  private readonly running = new Set<string>();
  /** The ids of the open prompts, by session. */
  private readonly prompts = new Map<string, Set<string>>();

  get anyRunning(): boolean {
    return this.running.size > 0;
  }

  get waitingSessions(): string[] {
    return [...this.prompts].filter(([, open]) => open.size).map(([session]) => session);
  }

  observe({ session, removed, items, state }: Update): void {
    if (state?.running) this.running.add(session);
    else if (state) this.running.delete(session);
    const open = this.prompts.get(session) ?? new Set();
    for (const id of removed) open.delete(id);
    for (const item of items) {
      if (item.type === "prompt" && item.waiting) open.add(item.id);
      else open.delete(item.id);
    }
    this.prompts.set(session, open);
  }
}
