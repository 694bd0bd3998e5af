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
  private lastTop = 0;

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
    this.lastTop = this.window.scrollTop;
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
    else if (scrollTop < this.lastTop) this.following = false;
    this.lastTop = scrollTop;
  }
}
