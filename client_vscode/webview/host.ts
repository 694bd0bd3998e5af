import type { FromView, ViewCommand } from "../src/sidebar/messages";
import { button, type Child } from "./dom";
import type { FileLinks } from "./links";

export type Post = (message: FromView) => void;

/** What every part of the page needs to reach the extension. */
export interface Host {
  post: Post;
  links: FileLinks;
}

export function commandButton(
  post: Post,
  className: string,
  name: ViewCommand,
  label: Child,
  argument?: string,
): HTMLButtonElement {
  return button(className, () => post({ kind: "command", name, argument }), label);
}
