/** The proposal's size and verdict, with the buttons that review it. */

import type { Verdict } from "../src/protocol";
import type { ViewState } from "../src/sidebar/messages";
import { VERDICTS, count } from "../src/wording";
import { element, fill } from "./dom";
import { commandButton, type Post } from "./host";
import { icon, type IconName } from "./icons";

const VERDICT_MARKS: Record<Verdict, IconName> = {
  passed: "passed",
  failed: "error",
  stale: "clock",
  commands: "terminal",
  untested: "circle",
};

/** The figures change with every edit. The buttons outlast them, or a click or the focus would be lost. */
export class ProposalBar {
  readonly node: HTMLElement;
  private readonly facts = element("div", "facts");
  private readonly review: HTMLElement;
  private readonly accept: HTMLElement;
  private readonly discard: HTMLElement;

  constructor(post: Post) {
    this.review = commandButton(post, "primary", "review", "Review");
    this.accept = commandButton(post, "secondary", "acceptAll", "Accept All");
    this.discard = commandButton(post, "secondary", "discardAll", "Discard");
    const buttons = element("div", "buttons", this.review, this.accept, this.discard);
    this.node = element("section", "proposal", this.facts, buttons);
    this.node.ariaLabel = "Proposal";
  }

  show({ proposal, session }: ViewState): void {
    const { running = false, busy = false } = session ?? {};
    const checking = busy && !running;
    const { files, added, removed, conflicts, verdict, evidence } = proposal;
    const state = conflicts
      ? element("span", "verdict stale", icon("warning"), count(conflicts, "conflict"))
      : checking
        ? element("span", "verdict", icon("spinner"), "Checking")
        : element("span", `verdict ${verdict}`, icon(VERDICT_MARKS[verdict]), VERDICTS[verdict]);
    state.title = evidence;
    const size = element(
      "span",
      "size",
      element("strong", "", count(files, "file")),
      added > 0 && element("span", "plus", `+${added}`),
      removed > 0 && element("span", "minus", `−${removed}`),
    );
    fill(this.facts, size, state);
    this.review.className = running ? "secondary" : "primary";
    this.accept.hidden = running || conflicts > 0;
    this.discard.hidden = running;
  }
}
