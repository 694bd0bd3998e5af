/** The page: it lays out the parts, and passes each message from the extension to the part that it concerns. */

import type { ProposalSummary, ToView, ViewState } from "../src/sidebar/messages";
import { Composer } from "./composer";
import { Conversation } from "./conversation";
import { element, refill } from "./dom";
import type { Host, Post } from "./host";
import { FileLinks } from "./links";
import { figuresOf, meter } from "./meter";
import { job, plan, serverProblem, welcome } from "./panels";
import { ProposalPanel } from "./proposal";
import { Scroller } from "./scroller";
import type { UnsentMessages } from "./unsent";

export class App {
  private readonly host: Host;
  private readonly conversation: Conversation;
  private readonly composer: Composer;
  private readonly proposalPanel: ProposalPanel;
  private readonly scroller: Scroller;
  private readonly welcome = welcome();
  private readonly sending = element("div", "message sending verbatim");
  private readonly status = element("div", "status");
  private readonly problem = element("div");
  private readonly plan = element("details", "plan");
  private readonly jobs = element("ul", "jobs");
  private readonly meter = element("div", "meter");
  private state: ViewState | undefined;
  private proposal: ProposalSummary | undefined;
  private hasTranscript = false;
  private wasRunning = false;
  private awaitsFocus = false;

  constructor(post: Post, unsent: UnsentMessages) {
    this.host = { post, links: new FileLinks(post) };
    this.conversation = new Conversation(this.host);
    this.composer = new Composer(post, unsent);
    this.proposalPanel = new ProposalPanel(this.host);
    this.scroller = new Scroller(
      element("div", "content", this.welcome, this.conversation.node, this.sending, this.status),
    );
    this.jobs.ariaLabel = "Jobs";
    this.status.role = "status";
    const panels = element("div", "panels", this.problem, this.plan, this.jobs, this.proposalPanel.node);
    document.body.append(
      this.scroller.node,
      element("footer", "", element("div", "dock", panels), this.composer.node, this.meter),
    );
    window.addEventListener("focus", () => this.placeFocus());
    window.addEventListener("resize", () => this.draw());
    this.draw();
  }

  receive(message: ToView): void {
    const focused = document.hasFocus() ? document.activeElement : null;
    switch (message.kind) {
      case "transcript":
        this.hasTranscript = true;
        this.conversation.clear();
        this.conversation.apply(message.snapshot ? [message.snapshot] : []);
        this.scroller.follow();
        break;
      case "updates":
        this.conversation.apply(message.updates);
        if (message.updates.some(({ items }) => items.some(({ type }) => type === "message")))
          this.scroller.follow();
        break;
      case "state":
        this.state = message.state;
        break;
      case "proposal":
        this.proposal = message.proposal;
        break;
      case "sent":
        return this.composer.sent(message.accepted);
      case "suggestions":
        return this.composer.suggestions.offer(message.query, message.paths);
      case "files":
        return this.host.links.learn(message.existing, message.missing);
      case "insert":
        return this.composer.insert(message.text);
      case "focus":
        this.awaitsFocus = true;
        return this.placeFocus();
    }
    this.draw();
    // The button that had the focus may be gone, and the keyboard must not be left nowhere.
    if (focused && !focused.isConnected && message.kind === "updates") this.composer.focus();
  }

  /** Waits until VS Code has focused the page. If the page took the focus itself, it could do so too late. */
  private placeFocus(): void {
    if (!this.awaitsFocus || !document.hasFocus()) return;
    this.awaitsFocus = false;
    (this.conversation.prompt ?? this.composer).focus();
  }

  private draw(): void {
    const { state, proposal } = this;
    const { isEmpty, prompt } = this.conversation;
    const { server, session, sending } = state ?? {};
    const { running = false, busy = false, activity = "", plan: steps = [] } = session ?? {};
    const isLoading =
      !this.hasTranscript && ["stopped", "starting", "running"].includes(server?.kind ?? "stopped");
    document.body.classList.toggle("running", running);
    this.welcome.hidden = !isEmpty || isLoading || sending !== undefined;
    this.sending.hidden = sending === undefined || running;
    refill(this.sending, sending, () => [sending]);
    const status = busy ? activity : isLoading || sending ? "Starting" : "";
    refill(this.status, status, () => [status]);
    this.status.classList.toggle("busy", !prompt);
    if (state) {
      const figures = figuresOf(state);
      this.composer.show(state, prompt?.item);
      refill(this.meter, figures, () => meter(figures, this.host.post));
    }
    if (server) refill(this.problem, server, () => [serverProblem(server, this.host.post)]);
    const jobs = session?.jobs ?? [];
    refill(this.jobs, jobs, () => jobs.map((each) => job(each, this.host.post)));

    // A question needs the room, and nothing else changes until it is answered.
    // A set-up that was declined or has failed stays, also with no files left.
    const hasProposal = proposal?.files.length || (proposal?.setup.length && !busy);
    this.plan.hidden = !steps.length || prompt !== undefined;
    this.proposalPanel.node.hidden = !hasProposal || prompt !== undefined;
    if (proposal) this.proposalPanel.show(proposal, running, busy);
    refill(this.plan, steps, () => plan(steps));
    // The plan opens for a run and closes afterwards. In between, the user decides.
    if (running !== this.wasRunning) this.plan.open = this.wasRunning = running;
  }
}
