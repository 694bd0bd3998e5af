/** Renders Markdown as elements, from the parser's tokens. HTML stays text, and an image becomes a link. */

import { Lexer, Tokenizer, type MarkedToken, type Token, type Tokens } from "marked";

import { codeBlock, copyable } from "./code";
import { element, type Child } from "./dom";
import type { Host } from "./host";
import { icon } from "./icons";

const WEB_ADDRESS = /^https?:\/\//i;
/** Longer text is shown unformatted, because the parser is slower than linear on some input. */
const MAX_CHARACTERS = 100_000;
const MAX_DEPTH = 16;
const ENTITIES: Record<string, string> = {
  amp: "&",
  lt: "<",
  gt: ">",
  quot: '"',
  "#39": "'",
  nbsp: "\u00a0",
};

/** Markdown that may still be streaming. Unchanged blocks keep their elements, so a selection in them survives. */
export class Markdown {
  readonly node = element("div", "markdown");
  private blocks: { source: string; node: ChildNode }[] = [];
  private depth = 0;

  constructor(private readonly host: Host) {}

  show(text: string): this {
    const tokens = parse(text).filter((token) => token.type !== "space" && token.type !== "def");
    const changed = this.blocks.findIndex((block, index) => block.source !== tokens[index]?.raw);
    if (changed >= 0) for (const block of this.blocks.splice(changed)) block.node.remove();
    for (const token of tokens.slice(this.blocks.length)) {
      const node = element("div", "block", ...this.render([token]));
      this.blocks.push({ source: token.raw, node: this.node.appendChild(node) });
    }
    return this;
  }

  private render(tokens: Token[]): Child[] {
    if (this.depth >= MAX_DEPTH) return tokens.map((token) => token.raw);
    this.depth++;
    const children = (tokens as MarkedToken[]).flatMap((token) => this.one(token));
    this.depth--;
    return children;
  }

  private one(token: MarkedToken): Child | Child[] {
    switch (token.type) {
      case "paragraph":
        return element("p", "", ...this.render(token.tokens));
      case "heading":
        return element(token.depth < 3 ? "h2" : "h3", "", ...this.render(token.tokens));
      case "blockquote":
      case "strong":
      case "em":
      case "del":
        return element(token.type, "", ...this.render(token.tokens));
      case "br":
      case "hr":
        return element(token.type);
      case "list":
        return this.list(token);
      case "checkbox":
        return icon(token.checked ? "passed" : "circle");
      case "table":
        return this.table(token);
      case "code":
        return copyable(codeBlock(token.text, token.lang), token.text, this.host.post);
      case "codespan": {
        const code = element("code", "", token.text);
        return /[./]/.test(token.text) ? this.host.links.link(code, token.text) : code;
      }
      case "link":
        return this.link(token.href, this.render(token.tokens));
      case "image":
        return this.link(token.href, [`Image: ${token.text || token.href}`]);
      case "text":
        return token.tokens ? this.render(token.tokens) : this.host.links.inProse(decoded(token.text));
      case "escape":
        return token.text;
      case "space":
      case "def":
        return undefined;
      default:
        return element("span", "verbatim", token.raw);
    }
  }

  private list(token: Tokens.List): HTMLElement {
    const items = token.items.map((item) =>
      element("li", item.task ? "task" : "", ...this.render(item.tokens)),
    );
    const list = element(token.ordered ? "ol" : "ul", "", ...items);
    if (token.ordered) list.setAttribute("start", String(token.start));
    return list;
  }

  private table(token: Tokens.Table): HTMLElement {
    const row = (tag: "th" | "td", cells: Tokens.TableCell[]) =>
      element("tr", "", ...cells.map((cell) => element(tag, cell.align ?? "", ...this.render(cell.tokens))));
    const rows = [row("th", token.header), ...token.rows.map((cells) => row("td", cells))];
    return element("div", "table", element("table", "", ...rows));
  }

  /** VS Code asks before it opens a web address. Any other target can only be a file of the workspace. */
  private link(target: string, label: Child[]): HTMLElement {
    if (!WEB_ADDRESS.test(target)) {
      const text = element("span", "", ...label).textContent;
      return this.host.links.link(element("span", "", text), target.replaceAll("%20", " "));
    }
    const anchor = element("a", "", element("span", "", ...label).textContent);
    anchor.href = anchor.title = target;
    return anchor;
  }
}

/** In talk about code, `__init__.py` is a name, and not "init" in bold. */
class CodeAwareTokenizer extends Tokenizer {
  override emStrong(source: string, masked: string, previous?: string) {
    return /^__?\w+__\b/.test(source) ? undefined : super.emStrong(source, masked, previous);
  }
}

function parse(text: string): Token[] {
  try {
    if (text.length <= MAX_CHARACTERS)
      return Lexer.lex(text, { gfm: true, tokenizer: new CodeAwareTokenizer() });
  } catch (error) {
    // Nesting deep enough to exhaust the stack.
    if (!(error instanceof RangeError)) throw error;
  }
  return [{ type: "verbatim", raw: text }];
}

function decoded(text: string): string {
  return text.replace(/&(amp|lt|gt|quot|#39|nbsp);/g, (entity, name: string) => ENTITIES[name] ?? entity);
}
