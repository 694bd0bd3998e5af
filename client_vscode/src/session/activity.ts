import type { Update } from "../protocol";

/** Which of this window's sessions are running, and which wait for an answer. */
export class Activity {
  /** For each session that has had a run: whether one is under way. */
  private readonly running = new Map<string, boolean>();
  /** The ids of the open prompts, by session. */
  private readonly prompts = new Map<string, Set<string>>();

  get anyRunning(): boolean {
    return [...this.running.values()].includes(true);
  }

  get waitingSessions(): string[] {
    return [...this.prompts].filter(([, open]) => open.size).map(([session]) => session);
  }

  hasSeenRun(session: string): boolean {
    return this.running.has(session);
  }

  observe({ session, removed, items, state }: Update): void {
    if (state?.started) this.running.set(session, state.running);
    const open = this.prompts.get(session) ?? new Set();
    for (const id of removed) open.delete(id);
    for (const item of items) {
      if (item.type === "prompt" && item.waiting) open.add(item.id);
      else open.delete(item.id);
    }
    this.prompts.set(session, open);
  }
}
