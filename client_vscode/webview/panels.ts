/** The panels around the conversation: the welcome, a problem with the server, the plan and the jobs. */

import type { JobStatus, PlanStep } from "../src/protocol";
import type { ServerState } from "../src/server/state";
import { element, labelled, type Child } from "./dom";
import { commandButton, type Post } from "./host";
import { icon, type IconName } from "./icons";

const PLAN_MARKS: Record<PlanStep["status"], IconName> = {
  done: "passed",
  active: "active",
  pending: "circle",
};

export function welcome(): HTMLElement {
  const point = (mark: IconName, text: string) => element("li", "", icon(mark), text);
  return element(
    "div",
    "welcome",
    element("h1", "", "What should Galley do?"),
    element(
      "ul",
      "",
      point("pencil", "It works on a draft, so you can keep typing."),
      point("passed", "It tests its edits there, then offers one diff."),
      point("shield", "No file changes until you accept."),
    ),
  );
}

export function serverProblem(server: ServerState, post: Post): Child {
  if (server.kind === "folderless") {
    return element(
      "section",
      "card",
      element("h2", "", icon("info"), "Galley works in a folder"),
      element("div", "buttons", commandButton(post, "primary", "openFolder", "Open Folder")),
    );
  }
  if (server.kind === "missing") {
    return element(
      "section",
      "card",
      element("h2", "", icon("info"), "Galley needs its server"),
      element("p", "", "It goes into the extension's private storage, with uv or Python 3.11 or later."),
      element("div", "buttons", commandButton(post, "primary", "installServer", "Install Server")),
    );
  }
  return (
    server.kind === "failed" &&
    element(
      "section",
      "card problem",
      element("h2", "", icon("error"), "The server is not running"),
      element("p", "verbatim", server.reason),
      element(
        "div",
        "buttons",
        commandButton(post, "primary", "restartServer", "Start It"),
        commandButton(post, "secondary", "showLog", "Show Log"),
      ),
    )
  );
}

export function job({ id, command, urls }: JobStatus, post: Post): HTMLElement {
  const title = element("code", "", command);
  title.title = command;
  const previews = urls.map((url) => {
    const label = urls.length > 1 ? `:${new URL(url).port}` : "Preview";
    const link = commandButton(post, "file-link", "openPreview", label, url);
    link.title = `Open the app as it runs on the draft: ${url}`;
    return link;
  });
  const stop = labelled(commandButton(post, "icon-button", "stopJob", icon("stop"), id), "Stop Job");
  return element("li", "", icon("active"), title, ...previews, stop);
}

/** The plan, as the children of a `details` element. That element is reused, so it stays open or closed. */
export function plan(steps: PlanStep[]): Child[] {
  const done = steps.filter(({ status }) => status === "done").length;
  const items = steps.map(({ text, status }) => {
    const item = element("li", status, icon(PLAN_MARKS[status]), element("span", "", text));
    item.ariaLabel = `${text}: ${status}`;
    return item;
  });
  const active = steps.find(({ status }) => status === "active")?.text;
  return [
    element(
      "summary",
      "",
      icon("chevron"),
      element("strong", "", "Plan"),
      element("span", "title", active),
      element("span", "aside", `${done} of ${steps.length}`),
    ),
    element("ol", "", ...items),
  ];
}
