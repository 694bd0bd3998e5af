/** Notifications for what the user would otherwise miss, because the sidebar is hidden or shows another session. */

import { notifyWithButton } from "../notifications";
import type { Update } from "../protocol";

export function announce({ session, items }: Update, isCurrent: boolean): void {
  const who = isCurrent ? "Galley" : "Another Galley session";
  const show = (text: string) => notifyWithButton(text, "Show", "galley.openSession", session);
  for (const item of items) {
    if (item.type === "prompt" && item.waiting) {
      show(`${who} is waiting for your answer.`);
    } else if (item.type === "ending" && item.outcome !== "cancelled") {
      show(item.outcome === "done" ? `${who} has finished.` : `${who} stopped. ${item.reason}`);
    }
  }
}
