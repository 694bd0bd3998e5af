/** The line under the composer: the model, how full the context is, and what the session has cost. */

import type { ViewState } from "../src/sidebar/messages";
import { dollars } from "../src/wording";
import { element, type Child } from "./dom";
import { commandButton, type Post } from "./host";
import { icon } from "./icons";

const NEARLY_FULL_PERCENT = 75;

/** What the line shows, as plain data, so that it is drawn again only when that changes. */
export function figuresOf({ model, session }: ViewState) {
  const { cost = 0, contextTokens = 0, contextWindow = 0, busy = false } = session ?? {};
  const percent = contextWindow && contextTokens ? Math.ceil((100 * contextTokens) / contextWindow) : 0;
  return { model, cost: cost ? dollars(cost) : "", percent, busy };
}

export function meter({ model, cost, percent, busy }: ReturnType<typeof figuresOf>, post: Post): Child[] {
  if (!model) return [];
  const picker = commandButton(post, "model", "chooseModel", element("span", "", model));
  picker.title = "Choose the model and its effort";
  picker.append(icon("chevron"));
  const gauge = element("span", percent < NEARLY_FULL_PERCENT ? "gauge" : "gauge full");
  gauge.style.setProperty("--used", `${percent}%`);
  const context = commandButton(post, "context", "compact", gauge);
  context.append(`${percent}%`);
  context.title = context.ariaLabel = `The context is ${percent}% full. Click to compact the conversation.`;
  context.disabled = busy;
  const spent = element("span", "cost", cost);
  spent.title = "This session's cost";
  return [picker, element("span", "gap"), percent > 0 && context, cost && spent];
}
