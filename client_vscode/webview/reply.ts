import type { Reply } from "../src/protocol";
import { Collapsible } from "./collapsible";
import { element } from "./dom";
import type { Host } from "./host";
import { Markdown } from "./markdown";

/** One reply of the model: its thinking, collapsed, and then its text. */
export class ReplyView {
  readonly node: HTMLElement;
  private readonly markdown: Markdown;
  private thinking: Collapsible | undefined;

  constructor(
    readonly item: Reply,
    host: Host,
  ) {
    this.markdown = new Markdown(host);
    this.node = element("div", "reply", this.markdown.node);
  }

  draw(): void {
    const { item } = this;
    this.node.hidden = !item.text && !item.thinking;
    this.markdown.show(item.text);
    if (item.thinking && !this.thinking) {
      this.thinking = new Collapsible(["Thinking"], () => [element("p", "verbatim quiet", item.thinking)]);
      this.node.prepend(this.thinking.setStatus("thought").node);
    }
    this.thinking?.redraw();
  }
}
