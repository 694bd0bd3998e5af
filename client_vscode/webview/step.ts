/** A tool call or a check: one line, which expands to its input and its output. */

import type { Step, StepKind, StepStatus } from "../src/protocol";
import { baseName } from "../src/wording";
import { diffBlock, preformatted, prefixLines, words } from "./code";
import { Collapsible } from "./collapsible";
import { element, image, type Child } from "./dom";
import type { Host } from "./host";
import type { IconName } from "./icons";

const MAX_OUTPUT_CHARACTERS = 20_000;
/** A command or a task this short can be read in the step's own line. */
const SHORT_CHARACTERS = 28;

const KIND_ICONS: Record<StepKind, IconName> = {
  read: "file",
  search: "search",
  edit: "pencil",
  move: "pencil",
  delete: "trash",
  execute: "terminal",
  fetch: "globe",
  think: "branch",
  other: "tool",
};

const STATUS_ICONS: Record<Exclude<StepStatus, "done">, IconName> = {
  running: "spinner",
  passed: "passed",
  failed: "error",
  denied: "denied",
  cancelled: "stopped",
};

/** An image block of the Messages API. */
interface ImageBlock {
  source?: { media_type: string; data: string };
}

export class StepView {
  readonly node: HTMLElement;
  /** Where a helper's own steps go. */
  readonly nested = element("div", "nested");
  private readonly collapsible: Collapsible;
  private readonly output = preformatted();
  private input: Child[] | undefined;

  constructor(
    readonly item: Step,
    host: Host,
  ) {
    this.collapsible = new Collapsible(title(item, host), () => this.body());
    this.node = this.collapsible.node;
    this.node.querySelector("summary")?.setAttribute("title", item.title);
  }

  draw(): void {
    const { kind, status, result, seconds, output } = this.item;
    const mark = status === "done" ? KIND_ICONS[kind] : STATUS_ICONS[status];
    this.collapsible.setStatus(mark, result || (seconds >= 1 ? `${seconds.toFixed(0)} s` : ""), status);
    this.collapsible.autoExpand(status === "running" && (output !== "" || kind === "think"));
    this.collapsible.redraw();
  }

  private body(): Child[] {
    const { item, output } = this;
    const wasAtEnd = output.scrollHeight - output.scrollTop - output.clientHeight < 8;
    output.textContent = item.output.slice(-MAX_OUTPUT_CHARACTERS).trimEnd();
    if (item.kind === "execute" && wasAtEnd) queueMicrotask(() => (output.scrollTop = output.scrollHeight));
    return [
      ...(this.input ??= input(item)),
      item.kind === "think" && this.nested,
      output.textContent !== "" && output,
      ...item.images.map(({ source }: ImageBlock) => source && image(source.media_type, source.data)),
    ];
  }
}

/** The title, with the step's command set as code, or its path as a link. */
function title({ title: text, input }: Step, host: Host): Child[] {
  const { path, to, command, offset } = input;
  const subject = command ?? path;
  if (typeof subject !== "string" || !subject || !text.includes(` ${subject}`)) return [text];
  const at = text.indexOf(` ${subject}`) + 1;
  const location = typeof offset === "number" ? `${subject}:${offset}` : subject;
  const node = command ? element("code", "", subject) : host.links.named(subject, location);
  const rest = text.slice(at + subject.length);
  // A move to another folder would read as a move to the same name.
  const isRename = typeof to === "string" && baseName(to) !== baseName(subject);
  return [
    text.slice(0, at),
    node,
    ...(isRename ? host.links.shortened(rest, [to]) : host.links.inProse(rest)),
  ];
}

/** The part of the input that the title leaves out. The model wrote it, so any field may be of any type. */
function input({ tool, kind, input: given }: Step): Child[] {
  const text = (value: unknown) => (typeof value === "string" ? value : "");
  if (kind === "other") return [preformatted(JSON.stringify(given, undefined, 2))];
  if (tool === "edit_file" && Array.isArray(given["edits"])) {
    const edits = given["edits"] as ({ old?: unknown; new?: unknown } | null)[];
    return edits.map((edit) =>
      diffBlock(prefixLines("-", text(edit?.old)) + prefixLines("+", text(edit?.new))),
    );
  }
  if (tool === "write_file") return [diffBlock(prefixLines("+", text(given["content"])))];
  const [command, task] = [text(given["command"]), text(given["task"])];
  if ((command || task).length <= SHORT_CHARACTERS) return [];
  return [command ? element("pre", "command", ...words(command)) : element("p", "verbatim quiet", task)];
}
