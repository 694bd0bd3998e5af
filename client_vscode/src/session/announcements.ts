/** A notification for what the user would otherwise miss: the sidebar is hidden, or shows another session. */

import { offer } from "../notifications";
import type { SessionEvent } from "../protocol";

export function announce(event: SessionEvent, isCurrent: boolean): void {
  const who = isCurrent ? "Galley" : "Another Galley session";
  const show = (text: string) => offer(text, "Show", "galley.openSession", event.session);
  if (event.type === "question") {
    show(`${who} is waiting for your answer.`);
  } else if (event.type === "run_finished" && event.outcome !== "cancelled") {
    show(event.outcome === "done" ? `${who} has finished.` : `${who} stopped. ${event.reason}`);
  }
}
