/** The small parts of a conversation: the user's messages, one-line notes, and a run's ending. */

import type { EventOf, Mode } from "../src/protocol";
import { baseName, count, spent, tokensIn } from "../src/wording";
import { diffBlock } from "./code";
import { button, element, labelled, type Child } from "./dom";
import { commandButton, type Page } from "./host";
import { icon, type IconName } from "./icons";

export function note(mark: IconName, tone: string, ...text: Child[]): HTMLElement {
  return element("div", `note ${tone}`, icon(mark), element("span", "verbatim", ...text));
}

export function userMessage(event: EventOf<"run_started"> | EventOf<"steered">, page: Page): HTMLElement {
  const started = event.type === "run_started";
  const text = started ? event.task : event.text;
  // A comment on a hunk ends in that hunk, and so does a request to redo one.
  const [words = "", ...hunk] = text.split(/^(?=@@ -\d)/m);
  const tag = started ? { edit: "", plan: "Plan", ask: "Ask" }[event.mode] : "Steering";
  const chips = event.attached.map((place) =>
    page.links.link(element("span", "chip", icon("file"), element("span", "", baseName(place))), place),
  );
  const rewind = () => page.post({ kind: "rewind", run: event.run, task: text });
  return element(
    "div",
    "message",
    element("div", "verbatim words", ...page.links.inProse(words.trimEnd())),
    hunk.length > 0 && diffBlock(hunk.join("")),
    (tag || chips.length > 0) && element("div", "chips", tag && element("span", "chip", tag), ...chips),
    started &&
      labelled(button("icon-button reveal rewind", rewind, icon("rewind")), "Rewind to Before This Message"),
  );
}

export function ending(event: EventOf<"run_finished">, mode: Mode, page: Page): HTMLElement {
  const { outcome, reason, steps, usage } = event;
  const figures = `${count(steps, "step")} · ${spent(usage.cost, tokensIn(usage))}`;
  if (outcome === "done") return element("div", "ending", note("check", "", `Done · ${figures}`));
  const goOn = () => page.post({ kind: "continue", mode });
  const cancelled = outcome === "cancelled";
  return element(
    "div",
    "ending",
    cancelled
      ? note("stop", "", reason)
      : outcome === "failed"
        ? note("error", "error", reason)
        : note("warning", "warning", reason),
    element(
      "div",
      "buttons",
      reason.includes("ANTHROPIC_API_KEY") && commandButton(page.post, "primary", "setApiKey", "Set API Key"),
      button("secondary", goOn, outcome === "failed" ? "Try Again" : "Continue"),
      steps > 0 && element("span", "quiet small", figures),
    ),
  );
}
