/** The small items of a conversation: the user's messages, one-line notes, and a run's ending. */

import type { Ending, Message, Note, Topic } from "../src/protocol";
import { editorName } from "../src/server/settingNames";
import { baseName } from "../src/wording";
import { codeBlock, withInlineCode } from "./code";
import { button, element, labelled, type Child } from "./dom";
import { commandButton, type Host } from "./host";
import { icon, type IconName } from "./icons";

const FENCED_CODE = /^(`{3,})(\w*)\n([^]*?)^\1$/m;

const TOPIC_ICONS: Partial<Record<Topic, IconName>> = {
  memory: "bookmark",
  summary: "fold",
  accept: "check",
  revert: "rewind",
  discard: "close",
  job: "terminal",
};

export function line(mark: IconName, className: string, ...text: Child[]): HTMLElement {
  return element("div", `note ${className}`, icon(mark), element("span", "verbatim", ...text));
}

export function note({ topic, text, level, paths, retryAt }: Note, host: Host): Child {
  // The job's row and the proposal, above the composer, say these.
  if (topic === "preview" || (topic === "tests" && level === "info")) return undefined;
  if (retryAt === null) {
    const words = paths.length ? host.links.shortened(text, paths) : withInlineCode(text);
    return line(TOPIC_ICONS[topic] ?? level, level, ...words);
  }
  const node = line("clock", "retry", countdown(retryAt), element("span", "cause", text));
  node.title = text;
  return node;
}

/** It ticks until the time has come, or until it leaves the page. */
function countdown(until: number): HTMLElement {
  const node = element("span");
  const tick = () => {
    const seconds = Math.ceil(until - Date.now() / 1000);
    node.textContent = seconds > 0 ? `Trying again in ${seconds} s` : "Trying again";
    if (seconds > 0) setTimeout(() => node.isConnected && tick(), 250);
  };
  tick();
  return node;
}

export function userMessage({ text, attached, label, startsRun, run }: Message, host: Host): HTMLElement {
  const chips = attached.map((path) =>
    host.links.link(element("span", "chip", icon("file"), element("span", "", baseName(path))), path),
  );
  if (label) chips.unshift(element("span", "chip", label));
  const rewind = () => host.post({ kind: "rewind", run, task: text });
  return element(
    "div",
    startsRun ? "message starts-run" : "message",
    element("div", "verbatim words", ...withCodeBlocks(text, host)),
    chips.length > 0 && element("div", "chips", ...chips),
    startsRun &&
      labelled(button("icon-button reveal rewind", rewind, icon("rewind")), "Rewind to Before This Message"),
  );
}

/** The user's words stay as they were typed. Only fenced code is formatted. */
function withCodeBlocks(text: string, host: Host): Child[] {
  const fence = FENCED_CODE.exec(text);
  if (!fence) return host.links.inProse(text.trim());
  const [whole, , language = "", code = ""] = fence;
  return [
    ...host.links.inProse(text.slice(0, fence.index).trim()),
    codeBlock(code, language),
    ...withCodeBlocks(text.slice(fence.index + whole.length), host),
  ];
}

export function ending(item: Ending, host: Host): HTMLElement {
  const { outcome, title, figures, mode, needsKey } = item;
  const setting = editorName(item.setting);
  // The server's own advice names a variable or a key of its files. Here a button takes its place.
  const reason = needsKey || setting ? item.problem : item.reason;
  if (outcome === "done") return element("div", "ending", line("check", "", fitted(`${title} · ${figures}`)));
  const level = outcome === "failed" ? "error" : "warning";
  const change = outcome === "limit" ? "Change the Limit" : "Change the Setting";
  const goOn = () => host.post({ kind: "continue", mode });
  const node = element(
    "div",
    "ending",
    outcome === "cancelled" ? line("stopped", "", reason) : line(level, level, ...withInlineCode(reason)),
    element(
      "div",
      "buttons",
      needsKey && commandButton(host.post, "primary", "setApiKey", "Set API Key"),
      setting && commandButton(host.post, "secondary", "openSettings", change, setting),
      button("secondary", goOn, outcome === "failed" ? "Try Again" : "Continue"),
    ),
  );
  node.title = figures;
  return node;
}

/** A run's figures on one line. Those that do not fit are left to the tooltip. */
function fitted(figures: string): HTMLElement {
  const node = element(
    "span",
    "figures",
    ...figures.split(/(?= · )/).map((each) => element("span", "", each)),
  );
  node.title = figures;
  return node;
}
