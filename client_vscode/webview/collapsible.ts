import { element, fill, type Child } from "./dom";
import { icon, type IconName } from "./icons";

/** One line that expands to a body. The body is built only while it is open, which keeps a long session fast. */
export class Collapsible {
  readonly node: HTMLDetailsElement;
  private readonly mark = element("span", "mark");
  private readonly aside = element("span", "aside");
  private readonly body = element("div", "collapsible-body");
  private userToggled = false;

  constructor(
    title: Child[],
    private readonly buildBody: () => Child[],
  ) {
    const label = element("span", "title", ...title);
    const summary = element("summary", "", this.mark, label, this.aside, icon("chevron"));
    summary.addEventListener("click", () => (this.userToggled = true));
    this.node = element("details", "collapsible", summary, this.body);
    this.node.addEventListener("toggle", () => this.redraw());
  }

  /** Sets the icon, the words at the right, and a CSS class for their colour. */
  setStatus(mark: IconName, aside = "", className = ""): this {
    // A new spinner would start its turn again.
    if (!this.mark.querySelector(`.icon-${mark}`)) fill(this.mark, icon(mark));
    this.aside.textContent = aside;
    this.node.className = `collapsible ${className}`;
    return this;
  }

  /** Opens or closes it, unless the user has done either. */
  autoExpand(open: boolean): void {
    if (!this.userToggled) this.node.open = open;
  }

  redraw(): void {
    const children = this.node.open ? this.buildBody().filter(Boolean) : [];
    // Inserting the same elements again would lose their scroll position and the focus.
    if (
      children.length !== this.body.children.length ||
      children.some((child, index) => child !== this.body.children[index])
    ) {
      fill(this.body, ...children);
    }
  }
}
