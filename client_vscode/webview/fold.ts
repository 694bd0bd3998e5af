import { element, fill, type Child } from "./dom";
import { icon, type IconName } from "./icons";

/** One line that folds open. Its body is drawn only while it is open, which keeps a long session light. */
export class Fold {
  readonly node: HTMLDetailsElement;
  private readonly mark = element("span", "mark");
  private readonly aside = element("span", "aside");
  private readonly body = element("div", "fold-body");
  private userChose = false;

  constructor(
    title: Child[],
    private readonly draw: () => Child[],
  ) {
    const summary = element(
      "summary",
      "",
      this.mark,
      element("span", "title", ...title),
      this.aside,
      icon("chevron"),
    );
    summary.addEventListener("click", () => (this.userChose = true));
    this.node = element("details", "fold", summary, this.body);
    this.node.addEventListener("toggle", () => this.redraw());
  }

  /** `state` is a class for its colour. */
  set(mark: IconName, aside = "", state = ""): this {
    fill(this.mark, icon(mark));
    this.aside.textContent = aside;
    this.node.className = `fold ${state}`;
    return this;
  }

  /** Opens or closes it, unless the user has done either. */
  suggest(open: boolean): void {
    if (!this.userChose) this.node.open = open;
  }

  redraw(): void {
    const children = this.node.open ? this.draw().filter(Boolean) : [];
    // Putting an element back in its place would lose its scroll position and its focus.
    if (
      children.length !== this.body.children.length ||
      children.some((child, index) => child !== this.body.children[index])
    ) {
      fill(this.body, ...children);
    }
  }
}
