import type { ToView } from "../src/sidebar/messages";
import { App } from "./app";
import type { Post } from "./host";
import { UnsentMessages, type Stored } from "./unsent";
import "./styles/base.css";
import "./styles/conversation.css";
import "./styles/markdown.css";
import "./styles/highlight.css";
import "./styles/dock.css";
import "./styles/proposal.css";

const host = acquireVsCodeApi<Stored>();
const post: Post = (message) => host.postMessage(message);
const app = new App(post, new UnsentMessages(host));
window.addEventListener("message", ({ data }: MessageEvent<ToView>) => app.receive(data));
post({ kind: "ready" });
