import type { ToView } from "../src/sidebar/messages";
import { App } from "./app";
import type { Post } from "./host";
import "./styles/base.css";
import "./styles/conversation.css";
import "./styles/markdown.css";
import "./styles/dock.css";

const host = acquireVsCodeApi<string>();
const post: Post = (message) => host.postMessage(message);
const app = new App(post, host);
window.addEventListener("message", ({ data }: MessageEvent<ToView>) => app.receive(data));
post({ kind: "ready" });
