import type { WebviewApi } from "vscode-webview";

import type { FromView, ViewCommand } from "../src/sidebar/messages";
import { button, type Child } from "./dom";
import type { FileLinks } from "./links";

export type Post = (message: FromView) => void;

/** Keeps what the user has typed and not sent, across a reload. */
export type Unsent = Pick<WebviewApi<string>, "getState" | "setState">;

/** What every part of the page shares. */
export interface Host {
  post: Post;
  links: FileLinks;
}

export function commandButton(
  post: Post,
  className: string,
  name: ViewCommand,
  label: Child,
): HTMLButtonElement {
  return button(className, () => post({ kind: "command", name }), label);
}
