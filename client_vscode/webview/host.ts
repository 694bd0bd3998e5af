import type { FromView } from "../src/sidebar/messages";
import type { FileLinks } from "./links";

export type Post = (message: FromView) => void;

/** What every part of the page shares. */
export interface Page {
  post: Post;
  links: FileLinks;
}
