/** Draws the server's transcript: one view for each item, in the server's order. */

import type { AnyItem, Update } from "../src/protocol";
import { element, fill, type Child } from "./dom";
import type { Host } from "./host";
import { ending, note, userMessage } from "./notes";
import { PromptView } from "./prompt";
import { ReplyView } from "./reply";
import { StepView } from "./step";

/** A view keeps its item, which is updated in place before `draw` is called. */
interface View {
  readonly item: AnyItem;
  readonly node: HTMLElement;
  draw(): void;
}

export class Conversation {
  readonly node = element("div", "conversation");
  private readonly views = new Map<string, View>();

  constructor(private readonly host: Host) {}

  get isEmpty(): boolean {
    return !this.views.size;
  }

  /** The first question that waits for an answer. */
  get prompt(): PromptView | undefined {
    for (const view of this.views.values()) {
      if (view instanceof PromptView && view.item.waiting) return view;
    }
    return undefined;
  }

  clear(): void {
    this.views.clear();
    this.node.replaceChildren();
  }

  /** Each changed item is drawn once, so streamed Markdown is parsed once for the whole batch. */
  apply(updates: Update[]): void {
    const changed = new Set<string>();
    for (const { removed, items, appended } of updates) {
      for (const id of removed) {
        this.views.get(id)?.node.remove();
        this.views.delete(id);
      }
      for (const item of items) {
        Object.assign((this.views.get(item.id) ?? this.add(item)).item, item);
        changed.add(item.id);
      }
      for (const { id, field, text } of appended) {
        const item = this.views.get(id)?.item;
        if (item?.type === "reply" && field !== "output") item[field] += text;
        else if (item?.type === "step") item.output += text;
        changed.add(id);
      }
    }
    for (const id of changed) this.views.get(id)?.draw();
  }

  private add(item: AnyItem): View {
    const view = createView(item, this.host);
    const parent = this.views.get(item.parent);
    // A helper's question must not be hidden inside its collapsed step.
    (parent instanceof StepView && item.type !== "prompt" ? parent.nested : this.node).append(view.node);
    this.views.set(item.id, view);
    return view;
  }
}

function createView(item: AnyItem, host: Host): View {
  switch (item.type) {
    case "reply":
      return new ReplyView(item, host);
    case "step":
      return new StepView(item, host);
    case "prompt":
      return new PromptView(item, host);
    case "message":
      return statelessView(item, () => userMessage(item, host));
    case "note":
      return statelessView(item, () => note(item, host));
    case "ending":
      return statelessView(item, () => ending(item, host));
    case "plan":
      // The latest plan is shown above the composer instead.
      return statelessView(item, () => undefined);
  }
}

function statelessView(item: AnyItem, build: () => Child): View {
  const node = element("div");
  node.dataset["type"] = item.type;
  return { item, node, draw: () => fill(node, build()) };
}
