/** A tool call or a check: one line, which folds open to its input and its output. */

import type { Block, EventOf } from "../src/protocol";
import { diffBlock, marked, preformatted } from "./code";
import { element, picture, type Child } from "./dom";
import { Fold } from "./fold";
import type { Page } from "./host";
import type { IconName } from "./icons";

const MAX_LIVE_CHARACTERS = 20_000;
/** A command or a task this short can be read in the step's own line. */
const SHORT_CHARACTERS = 28;

const ICONS: Record<string, IconName> = {
  read_file: "file",
  search: "search",
  code_info: "search",
  edit_file: "pencil",
  write_file: "pencil",
  move_file: "pencil",
  rename_symbol: "pencil",
  delete_file: "trash",
  run_shell: "terminal",
  http_get: "globe",
  remember: "bookmark",
  recall: "bookmark",
  update_plan: "list",
  ask_user: "question",
  delegate: "branch",
  check: "passed",
};

/** These have a display of their own, so their line shows only when they fail. */
const SHOWN_ELSEWHERE = ["update_plan", "ask_user", "remember"];

type Call = Pick<EventOf<"tool_started">, "name" | "input" | "title">;

export class Step {
  readonly node: HTMLElement;
  /** Where a helper's own steps go. */
  readonly nested = element("div", "nested");
  private readonly fold: Fold;
  private input: Child[] | undefined;
  private readonly outputNode = preformatted();
  private output = "";
  private images: Block[] = [];
  private exitCode: number | null = 0;
  private finished = false;

  constructor(
    private readonly call: Call,
    page: Page,
  ) {
    this.fold = new Fold(title(call, page), () => this.body()).set("spinner", "", "running");
    this.node = this.fold.node;
    this.node.querySelector("summary")?.setAttribute("title", call.title);
    this.node.hidden = SHOWN_ELSEWHERE.includes(call.name);
    this.fold.suggest(call.name === "delegate");
  }

  stream(text: string): void {
    this.output = (this.output + text).slice(-MAX_LIVE_CHARACTERS);
    this.fold.suggest(true);
    this.fold.redraw();
  }

  /** This ends a check. A command's tool call has its own end, which follows. */
  exited({ exitCode, output }: EventOf<"check_finished">): void {
    this.exitCode = exitCode;
    if (this.call.name === "check") this.finish({ output });
  }

  finish(result: { output: string; isError?: boolean; seconds?: number; images?: Block[] }): void {
    const { output, isError = false, seconds = 0, images = [] } = result;
    this.output = output;
    this.images = images;
    this.finished = true;
    if (isError || this.exitCode !== 0) {
      this.node.hidden = false;
      this.fold.set("error", this.exitCode ? `exit ${this.exitCode}` : "failed", "failed");
    } else if (this.call.name === "check") {
      this.fold.set("passed", "passed", "passed");
    } else {
      this.fold.set(ICONS[this.call.name] ?? "tool", seconds >= 1 ? `${seconds.toFixed(0)} s` : "");
    }
    this.fold.suggest(false);
    this.fold.redraw();
  }

  /** Its run ended, or the server did, before it had a result. */
  abandon(): void {
    if (this.finished) return;
    this.finished = true;
    this.fold.set("stop", "stopped").suggest(false);
  }

  private body(): Child[] {
    const { outputNode: output } = this;
    const followsTail = ["run_shell", "check"].includes(this.call.name);
    const wasAtEnd = output.scrollHeight - output.scrollTop - output.clientHeight < 8;
    output.textContent = this.output.trimEnd();
    if (followsTail && wasAtEnd) queueMicrotask(() => (output.scrollTop = output.scrollHeight));
    return [
      ...(this.input ??= input(this.call)),
      this.call.name === "delegate" && this.nested,
      output.textContent !== "" && output,
      ...this.images.map(({ source }) => source && picture(source.media_type, source.data)),
    ];
  }
}

function title({ title: text, input }: Call, page: Page): Child[] {
  const { path, command, offset } = input;
  const subject = command ?? path;
  if (typeof subject !== "string" || !subject || !text.includes(` ${subject}`)) return [text];
  const at = text.indexOf(` ${subject}`) + 1;
  const place = typeof offset === "number" ? `${subject}:${offset}` : subject;
  const node = command
    ? element("code", "", subject)
    : page.links.link(element("span", "subject", subject), place);
  return [text.slice(0, at), node, ...page.links.inProse(text.slice(at + subject.length))];
}

/** The model wrote the input, so any field may be missing or of another type. */
function input({ name, input: given }: Call): Child[] {
  const text = (value: unknown) => (typeof value === "string" ? value : "");
  if (name === "edit_file" && Array.isArray(given["edits"])) {
    const edits = given["edits"] as ({ old?: unknown; new?: unknown } | null)[];
    return edits.map((edit) => diffBlock(marked("-", text(edit?.old)) + marked("+", text(edit?.new))));
  }
  if (name === "write_file") return [diffBlock(marked("+", text(given["content"])))];
  const [command, task] = [text(given["command"]), text(given["task"])];
  if (name in ICONS && (command || task).length > SHORT_CHARACTERS) {
    return [command ? element("pre", "command", command) : element("p", "verbatim quiet", task)];
  }
  return name in ICONS ? [] : [preformatted(JSON.stringify(given, undefined, 2))];
}
