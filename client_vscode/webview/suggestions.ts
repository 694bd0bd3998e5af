/** The list of files that opens over the box after an `@`. */

import { completeMention, openMention } from "../src/tasks/mentions";
import { baseName, folderName } from "../src/wording";
import { element, fill } from "./dom";
import type { Post } from "./host";

export class Suggestions {
  readonly node = element("ul", "suggestions");
  private paths: string[] = [];
  private chosen = 0;

  constructor(
    private readonly box: HTMLTextAreaElement,
    private readonly post: Post,
  ) {
    this.node.role = "listbox";
    this.node.id = "suggestions";
    this.node.ariaLabel = "Files";
    box.setAttribute("aria-controls", this.node.id);
    box.addEventListener("input", () => this.ask());
    box.addEventListener("blur", () => this.list([]));
    this.list([]);
  }

  offer(query: string, paths: string[]): void {
    if (query === this.query()) this.list(paths);
  }

  /** Returns whether the key was the list's. */
  press(key: string): boolean {
    const path = this.paths[this.chosen];
    if (path === undefined) return false;
    if (key === "ArrowDown" || key === "ArrowUp") {
      const { length } = this.paths;
      this.list(this.paths, (this.chosen + (key === "ArrowDown" ? 1 : length - 1)) % length);
    } else if (key === "Enter" || key === "Tab") {
      this.take(path);
    } else if (key === "Escape") {
      this.list([]);
    } else {
      return false;
    }
    return true;
  }

  private beforeCursor(): string {
    return this.box.value.slice(0, this.box.selectionStart);
  }

  private query(): string | undefined {
    return openMention(this.beforeCursor());
  }

  private ask(): void {
    const query = this.query();
    if (query === undefined) this.list([]);
    else this.post({ kind: "suggest", query });
  }

  private take(path: string): void {
    this.box.setRangeText(completeMention(this.beforeCursor(), path), 0, this.box.selectionStart, "end");
    this.box.dispatchEvent(new Event("input"));
  }

  private list(paths: string[], chosen = 0): void {
    this.paths = paths;
    this.chosen = chosen;
    const items = paths.map((path, index) => {
      const item = element("li", "", baseName(path), element("span", "small", folderName(path)));
      item.role = "option";
      item.id = `suggestion-${index}`;
      item.ariaSelected = String(index === chosen);
      // On a click the box would already have lost the focus, and the list would be gone.
      item.addEventListener("mousedown", (event) => {
        event.preventDefault();
        this.take(path);
      });
      return item;
    });
    fill(this.node, ...items);
    this.node.hidden = !paths.length;
    this.box.setAttribute("aria-activedescendant", items[chosen]?.id ?? "");
    items[chosen]?.scrollIntoView({ block: "nearest" });
  }
}
