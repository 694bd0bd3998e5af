/** The proposal, above the composer: its size, its evidence, its files, and the buttons that decide on it. */

import type { Detail, Tone, Verdict } from "../src/protocol";
import type { FileSummary, ProposalSummary, ViewCommand } from "../src/sidebar/messages";
import { SENSITIVE, baseName, count, folderName } from "../src/wording";
import { copyable, preformatted, withInlineCode, words } from "./code";
import { Collapsible } from "./collapsible";
import { element, fill, labelled, refill, type Child } from "./dom";
import { commandButton, type Host } from "./host";
import { icon, type IconName } from "./icons";
import { line } from "./notes";

const VERDICTS: Record<Verdict, string> = {
  passed: "Checks passed",
  needs_setup: "Needs set-up",
  failed: "Checks failed",
  stale: "Checks are stale",
  commands: "No checks set up",
  untested: "Untested",
};
const TONE_ICONS: Record<Tone, IconName> = {
  good: "passed",
  bad: "error",
  warning: "warning",
  plain: "info",
};
const CHANGES: Record<FileSummary["change"], [letter: string, word: string]> = {
  edit: ["M", "Edited"],
  create: ["A", "Added"],
  delete: ["D", "Deleted"],
  rename: ["R", "Renamed"],
};

/** The buttons are made once, so that a click or the focus survives the agent's next edit. */
export class ProposalPanel {
  readonly node: HTMLElement;
  private readonly summary = element("summary");
  private readonly evidence = element("div", "evidence");
  private readonly files = element("ul", "files");
  private readonly setup = element("div", "setup");
  private readonly details: HTMLDetailsElement;
  private readonly buttons: Record<"review" | "acceptWithSetup" | "acceptAll" | "discardAll", HTMLElement>;
  private userToggled = false;

  constructor(private readonly host: Host) {
    const button = (name: ViewCommand, label: string) => commandButton(host.post, "secondary", name, label);
    this.buttons = {
      review: button("review", "Review"),
      acceptWithSetup: button("acceptWithSetup", "Accept and Set Up"),
      acceptAll: button("acceptAll", "Accept All"),
      discardAll: button("discardAll", "Discard"),
    };
    this.details = element("details", "", this.summary, element("div", "body", this.evidence, this.files));
    this.summary.addEventListener("click", () => (this.userToggled = true));
    const buttons = element("div", "buttons", ...Object.values(this.buttons));
    this.node = element("section", "proposal", this.details, this.setup, buttons);
    this.node.ariaLabel = "Proposal";
  }

  show(proposal: ProposalSummary, running: boolean, checking: boolean): void {
    const { files, evidence, tone, details, setup } = proposal;
    const conflicts = total(files, "conflicts");
    const verdict = conflicts
      ? element("span", "verdict warning", icon("warning"), count(conflicts, "conflict"))
      : checking
        ? element("span", "verdict", icon("spinner"), "Checking")
        : element("span", `verdict ${tone}`, icon(TONE_ICONS[tone]), VERDICTS[proposal.verdict]);
    verdict.title = evidence;
    const size = element("strong", "", count(files.length, "file"));
    const counts = lineCounts(total(files, "added"), total(files, "removed"));
    fill(this.summary, icon("chevron"), size, counts, !running && verdict);

    const commands = running ? [] : setup.map(({ command }) => command);
    refill(this.evidence, [evidence, details, running], () => (running ? [] : this.evidenceOf(proposal)));
    refill(this.files, files, () => files.map((file) => this.fileRow(file)));
    refill(this.setup, commands, () => (commands.length ? this.setupOf(commands) : []));
    // A small sidebar needs its room for the conversation.
    const hasRoom = innerHeight > 600 && innerWidth >= 270;
    if (!this.userToggled) this.details.open = !running && (hasRoom || (tone === "bad" && !commands.length));

    const { review, acceptWithSetup, acceptAll, discardAll } = this.buttons;
    review.className = running ? "secondary" : "primary";
    acceptWithSetup.className = files.length ? "secondary" : "primary";
    acceptAll.textContent = commands.length ? "Accept Only" : "Accept All";
    acceptWithSetup.textContent = files.length ? "Accept and Set Up" : "Run Set-up";
    this.details.hidden = review.hidden = !files.length;
    discardAll.hidden = running || !files.length;
    acceptAll.hidden = discardAll.hidden || conflicts > 0;
    acceptWithSetup.hidden = !commands.length || conflicts > 0;
  }

  private evidenceOf({ evidence, details, setup }: ProposalSummary): Child[] {
    const rerun = labelled(
      commandButton(this.host.post, "icon-button", "runChecks", icon("play")),
      "Run Checks",
    );
    return [
      element("div", "sentence", element("p", "verbatim", ...withInlineCode(evidence)), rerun),
      // The set-up has a place of its own, which cannot be collapsed.
      ...details
        .filter(({ output }) => !setup.some(({ command }) => command === output))
        .map((detail) => this.detail(detail)),
    ];
  }

  private detail(detail: Detail): HTMLElement {
    const { text, tone, output, command } = detail;
    const title = withCode(detail) ?? this.host.links.inProse(text);
    const mark = command && tone === "plain" ? "terminal" : TONE_ICONS[tone];
    const className = command ? `${tone} check` : tone;
    const node = output
      ? new Collapsible(title, () => [preformatted(output)]).setStatus(mark, "", className).node
      : line(mark, className, ...title);
    if (command) node.title = text;
    return node;
  }

  private setupOf(commands: string[]): Child[] {
    const block = element("pre", "", ...commands.map((each) => element("div", "command", ...words(each))));
    return [
      element("p", "quiet small", "Set-up runs unconfined, on your real files:"),
      copyable(block, commands.join("\n"), this.host.post),
    ];
  }

  private fileRow(file: FileSummary): HTMLElement {
    const { path, label, oldLabel, change, conflicts } = file;
    const [letter, word] = conflicts ? ["!", "In conflict"] : CHANGES[change];
    const action = (name: ViewCommand, className: string, ...content: Child[]) =>
      commandButton(this.host.post, className, name, element("span", "", ...content), path);
    const from = folderName(oldLabel) === folderName(label) ? baseName(oldLabel) : oldLabel;
    const where = change === "rename" ? `from ${from}` : folderName(label);
    const open = action("openDiff", "name", baseName(label), element("span", "quiet small", where));
    open.title = `${word}: ${label}${change === "rename" ? `, from ${oldLabel}` : ""}`;
    return element(
      "li",
      conflicts ? "conflict" : change,
      labelled(element("span", "letter", letter), word),
      open,
      file.sensitive && labelled(element("span", "sensitive", icon("shield")), `Sensitive. ${SENSITIVE}`),
      lineCounts(file.added, file.removed),
      element(
        "span",
        "actions",
        !conflicts && labelled(action("acceptFile", "icon-button", icon("check")), "Accept File"),
        labelled(action("discardFile", "icon-button", icon("close")), "Discard File"),
      ),
    );
  }
}

/** A detail that names a command, or tests. A test's line is cut at the start, since its end tells most. */
function withCode({ text, command, tests }: Detail): Child[] | undefined {
  if (command) return [text.slice(0, -command.length), element("code", "", command)];
  if (!tests.length) return undefined;
  const [heading, more] = text.split(tests.join(", "));
  const lines = tests.map((name) =>
    Object.assign(element("code", "test", element("bdi", "", name)), { title: name }),
  );
  return [heading, ...lines, more?.trim()];
}

function total(files: FileSummary[], field: "added" | "removed" | "conflicts"): number {
  return files.reduce((sum, file) => sum + file[field], 0);
}

function lineCounts(added: number, removed: number): HTMLElement {
  return element(
    "span",
    "counts",
    added > 0 && element("span", "plus", `+${added}`),
    removed > 0 && element("span", "minus", `−${removed}`),
  );
}
