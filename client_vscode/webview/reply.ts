/** One reply of the model: its thinking, its text, and then its tool calls. */

import type { Block } from "../src/protocol";
import { element } from "./dom";
import { Fold } from "./fold";
import type { Page } from "./host";
import { Markdown } from "./markdown";

export class Reply {
  readonly node: HTMLElement;
  text = "";
  private thinking = "";
  private thought: Fold | undefined;
  private readonly markdown: Markdown;

  constructor(page: Page) {
    this.markdown = new Markdown(page);
    this.node = element("div", "reply", this.markdown.node);
  }

  stream(text: string, isThinking: boolean): void {
    if (isThinking) this.thinking += text;
    else this.text += text;
  }

  /** The whole content replaces the pieces, of which a page that has just loaded saw only some. */
  finish(content: Block[]): void {
    const joined = (key: "text" | "thinking") => content.flatMap((block) => block[key] ?? []).join("\n\n");
    this.text = joined("text");
    this.thinking = joined("thinking");
  }

  draw(): void {
    this.markdown.show(this.text);
    if (this.thinking && !this.thought) {
      this.thought = new Fold(["Thinking"], () => [element("p", "verbatim quiet", this.thinking)]).set(
        "thought",
      );
      this.node.prepend(this.thought.node);
    }
    this.thought?.redraw();
  }
}
