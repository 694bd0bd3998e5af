/** File names become links, once the extension has said that the file exists. */

import { baseName } from "../src/wording";
import { element, type Child } from "./dom";
import type { Post } from "./host";

const LOCATION = /^(.+?)(?:(?::|#L)(\d+)(?:[-:]L?\d+)?)?$/;
const NAME_IN_PROSE = /(?<![\p{L}\p{N}_./\\-])([\p{L}\p{N}_./\\-]{1,200}\.\p{L}\w{0,9}(?::\d+(?:-\d+)?)?)/u;
const MAX_NAME = 300;

export class FileLinks {
  private readonly existing = new Set<string>();
  private readonly waiting = new Map<string, (() => void)[]>();
  private unasked: string[] = [];

  constructor(private readonly post: Post) {}

  /** `location` is a path, perhaps with a line: `src/app.py:12`. */
  link<Label extends HTMLElement>(label: Label, location: string): Label {
    const [, path, line] = (location.length < MAX_NAME && LOCATION.exec(location)) || [];
    if (!path) return label;
    const upgrade = () => this.activate(label, path, line ? Number(line) : undefined);
    if (this.existing.has(path)) upgrade();
    else this.whenFound(path, upgrade);
    return label;
  }

  /** Text with each of `paths` as a link that shows only the file's name, since the sidebar is narrow. */
  shortened(text: string, paths: string[]): Child[] {
    const [path, ...rest] = paths;
    const at = path ? text.indexOf(` ${path}`) + 1 : 0;
    if (!path || !at) return [text];
    return [text.slice(0, at), this.named(path), ...this.shortened(text.slice(at + path.length), rest)];
  }

  named(path: string, location = path): HTMLElement {
    const label = element("span", "subject", baseName(path) || path);
    label.title = path;
    return this.link(label, location);
  }

  inProse(text: string): Child[] {
    return text
      .split(NAME_IN_PROSE)
      .map((part, index) => (index % 2 ? this.link(element("span", "", part), part) : part));
  }

  /** Takes the extension's answer. Missing names are not cached, since the file may be created later. */
  learn(existing: string[], missing: string[]): void {
    for (const path of existing) {
      this.existing.add(path);
      this.waiting.get(path)?.forEach((upgrade) => upgrade());
    }
    for (const path of [...existing, ...missing]) this.waiting.delete(path);
  }

  private whenFound(path: string, upgrade: () => void): void {
    if (this.waiting.get(path)?.push(upgrade)) return;
    this.waiting.set(path, [upgrade]);
    if (this.unasked.push(path) > 1) return;
    // The delay batches the names, and lets a file that a tool has just written reach the proposal.
    setTimeout(() => this.post({ kind: "findFiles", paths: this.unasked.splice(0) }), 200);
  }

  private activate(label: HTMLElement, path: string, line: number | undefined): void {
    const open = (event: Event) => {
      // Otherwise the step around it would expand or collapse.
      event.preventDefault();
      this.post({ kind: "open", path, line });
    };
    label.classList.add("file-link");
    label.role = "link";
    label.tabIndex = 0;
    label.title = `Open ${path}`;
    label.addEventListener("click", open);
    label.addEventListener("keydown", (event) => {
      if (event.key === "Enter") open(event);
    });
  }
}
