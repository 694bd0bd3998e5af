import { button, element, labelled } from "./dom";
import { icon } from "./icons";

const NEAR_PIXELS = 24;

/** A scrolling area that sticks to the end of its content, except while the user has scrolled up. */
export class Scroller {
  readonly node: HTMLElement;
  private readonly window: HTMLElement;
  private readonly jump = labelled(
    button("icon-button jump", () => this.follow(), icon("down")),
    "Scroll to the End",
  );
  private last = { top: 0, size: "" };

  constructor(content: HTMLElement) {
    this.window = element("main", "", content);
    this.window.tabIndex = 0;
    this.window.ariaLabel = "Conversation";
    this.node = element("div", "scroller", this.window, this.jump);
    this.following = true;
    this.window.addEventListener("scroll", () => this.scrolled(), { passive: true });
    // Stop following when the user expands a step, or it would scroll away.
    this.window.addEventListener("click", ({ target }) => {
      if (target instanceof Element && target.closest("summary")) {
        this.following = false;
        setTimeout(() => this.scrolled(), 100);
      }
    });
    const observer = new ResizeObserver(() => {
      if (this.following) this.follow();
    });
    observer.observe(content);
    observer.observe(this.window);
  }

  follow(): void {
    this.following = true;
    this.window.scrollTop = this.window.scrollHeight;
    this.last = this.position();
  }

  private get following(): boolean {
    return this.jump.hidden === true;
  }

  private set following(value: boolean) {
    this.jump.hidden = value;
  }

  private scrolled(): void {
    const { scrollTop, scrollHeight, clientHeight } = this.window;
    if (scrollHeight - scrollTop - clientHeight < NEAR_PIXELS) this.following = true;
    // A change of size can move the position too, and is not the user scrolling up.
    else if (scrollTop < this.last.top && this.position().size === this.last.size) this.following = false;
    this.last = this.position();
  }

  private position(): { top: number; size: string } {
    const { scrollTop, clientWidth, clientHeight } = this.window;
    return { top: scrollTop, size: `${clientWidth} ${clientHeight}` };
  }
}
