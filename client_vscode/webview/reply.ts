import type { Reply } from "../src/protocol";
import { Collapsible } from "./collapsible";
import { element } from "./dom";
import type { Host } from "./host";
import { Markdown } from "./markdown";

const MAX_REMARK_CHARACTERS = 400;

/** One reply of the model: its thinking, and then its text. */
export class ReplyView {
  readonly node: HTMLElement;
  private readonly markdown: Markdown;
  /** Short thinking is a remark between calls, and is shown as it is. Longer thinking is collapsed. */
  private readonly remark = element("p", "remark verbatim quiet");
  private thinking: Collapsible | undefined;

  constructor(
    readonly item: Reply,
    host: Host,
  ) {
    this.markdown = new Markdown(host);
    this.node = element("div", "reply", this.remark, this.markdown.node);
  }

  draw(): void {
    const { item } = this;
    this.node.hidden = !item.text && !item.thinking;
    this.markdown.show(item.text);
    const isLong = item.thinking.length > MAX_REMARK_CHARACTERS;
    this.remark.textContent = isLong ? "" : item.thinking.trim();
    if (isLong && !this.thinking) {
      this.thinking = new Collapsible(["Thinking"], () => [element("p", "verbatim quiet", item.thinking)]);
      this.node.prepend(this.thinking.setStatus("thought").node);
    }
    this.thinking?.redraw();
  }
}
