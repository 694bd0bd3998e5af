/** The page: it lays out the parts, and hands each message from the extension to the one that it concerns. */

import type { ToView, ViewState } from "../src/sidebar/messages";
import { Composer } from "./composer";
import { Conversation } from "./conversation";
import { element, fill, type Child } from "./dom";
import type { Post, Unsent } from "./host";
import { FileLinks } from "./links";
import { plan, serverProblem, welcome } from "./panels";
import { ProposalBar } from "./proposalBar";
import { Scroller } from "./scroller";

export class App {
  private readonly links: FileLinks;
  private readonly conversation: Conversation;
  private readonly composer: Composer;
  private readonly scroller: Scroller;
  private readonly welcome = welcome();
  private readonly status = element("div", "status");
  private readonly problem = element("div");
  private readonly plan = element("details", "plan");
  private readonly proposal: ProposalBar;
  private readonly drawn = new Map<HTMLElement, string>();
  private state: ViewState | undefined;
  private hasHistory = false;
  private wasRunning = false;
  private awaitsFocus = false;

  constructor(
    private readonly post: Post,
    unsent: Unsent,
  ) {
    this.links = new FileLinks(post);
    this.conversation = new Conversation({ post, links: this.links });
    this.composer = new Composer(post, unsent);
    this.proposal = new ProposalBar(post);
    this.scroller = new Scroller(
      element("div", "content", this.welcome, this.conversation.node, this.status),
    );
    this.status.role = "status";
    const dock = element("footer", "", this.problem, this.plan, this.proposal.node, this.composer.node);
    document.body.append(this.scroller.node, dock);
    window.addEventListener("focus", () => this.placeFocus());
    this.draw();
  }

  receive(message: ToView): void {
    switch (message.kind) {
      case "transcript":
        this.hasHistory = true;
        this.conversation.clear();
        this.conversation.apply(message.snapshot ? [message.snapshot] : []);
        this.scroller.follow();
        break;
      case "updates": {
        // A button that had the focus may be about to go, and the keyboard must not be left nowhere.
        const focused = document.hasFocus() ? document.activeElement : null;
        this.conversation.apply(message.updates);
        if (focused && !focused.isConnected) this.composer.focus();
        if (message.updates.some(({ items }) => items.some(({ type }) => type === "message")))
          this.scroller.follow();
        break;
      }
      case "state":
        this.state = message.state;
        this.proposal.show(message.state);
        break;
      case "sent":
        return this.composer.sent(message.accepted);
      case "suggestions":
        return this.composer.suggestions.offer(message.query, message.paths);
      case "files":
        return this.links.learn(message.existing, message.missing);
      case "insert":
        return this.composer.insert(message.text);
      case "focus":
        this.awaitsFocus = true;
        return this.placeFocus();
    }
    this.draw();
  }

  /** VS Code gives the page the focus. If it took it itself, a late message could pull it from the user's next step. */
  private placeFocus(): void {
    if (!this.awaitsFocus || !document.hasFocus()) return;
    this.awaitsFocus = false;
    (this.conversation.prompt ?? this.composer).focus();
  }

  private draw(): void {
    const { state, conversation, post } = this;
    const { isEmpty, prompt: question } = conversation;
    const { place, server, session } = state ?? {};
    const { running = false, busy = false, mode = "edit", plan: steps = [] } = session ?? {};
    const isLoading =
      !this.hasHistory && ["stopped", "starting", "running"].includes(server?.kind ?? "stopped");
    this.welcome.hidden = !isEmpty || isLoading;
    const status = isLoading ? "Starting" : question ? "Waiting for you" : running ? "Working" : "";
    this.update(this.status, status, () => [status]);
    this.status.classList.toggle("busy", !question);
    document.body.classList.toggle("running", running);
    this.composer.show({ isFirst: isEmpty, mode, running, busy, place, question });

    // A question needs the room, and nothing else moves until it is answered.
    this.plan.hidden = !steps.length || question !== undefined;
    this.proposal.node.hidden = !state?.proposal.files || question !== undefined;
    this.update(this.plan, steps, () => plan(steps));
    // It opens for a run and folds afterwards. In between, it is the user's to fold.
    if (running !== this.wasRunning) this.plan.open = this.wasRunning = running;
    if (server) this.update(this.problem, server, () => [serverProblem(server, post)]);
  }

  /** A part is rebuilt only when its data changes, so that it keeps the focus and the pointer. */
  private update(node: HTMLElement, data: unknown, build: () => Child[]): void {
    const key = JSON.stringify(data);
    if (this.drawn.get(node) === key) return;
    this.drawn.set(node, key);
    fill(node, ...build());
  }
}
