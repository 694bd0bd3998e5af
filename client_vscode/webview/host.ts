import type { WebviewApi } from "vscode-webview";

import type { FromView } from "../src/sidebar/messages";
import type { FileLinks } from "./links";

export type Post = (message: FromView) => void;

/** Keeps what the user has typed and not sent, across a reload. */
export type Unsent = Pick<WebviewApi<string>, "getState" | "setState">;

/** What every part of the page shares. */
export interface Page {
  post: Post;
  links: FileLinks;
}
