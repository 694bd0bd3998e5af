import * as vscode from "vscode";

import type { Server } from "../server/server";
import { activeContext } from "./editorContext";

const PAUSE_MILLISECONDS = 150;

/** Tells the server the active file and selection, for tasks that come from a terminal that has joined it. */
export function reportFocus(server: Server): vscode.Disposable {
  let timer: NodeJS.Timeout | undefined;
  const send = async () => {
    const context = activeContext();
    if (!context || server.state.kind !== "running") return;
    const client = await server.connected();
    const convert = client.code2ProtocolConverter;
    const params = { uri: convert.asUri(context.document.uri), range: convert.asRange(context.range) };
    await client.sendNotification("galley/focus", params);
  };
  const sendSoon = () => {
    clearTimeout(timer);
    // It fails only if the server has just stopped, and the next one is told afresh.
    timer = setTimeout(() => void send().catch(() => undefined), PAUSE_MILLISECONDS);
  };
  return vscode.Disposable.from(
    server.onStateChanged(sendSoon),
    vscode.window.onDidChangeActiveTextEditor(sendSoon),
    vscode.window.onDidChangeTextEditorSelection(sendSoon),
  );
}
