import * as vscode from "vscode";

import type { Server } from "../server/server";
import { activeContext } from "./editorContext";

/** Tells the server the active file and selection, for tasks that come from a terminal that has joined it. */
export function reportFocus(server: Server): vscode.Disposable {
  const send = async () => {
    const context = activeContext();
    if (!context || server.state.kind !== "running") return;
    const client = await server.connected();
    const convert = client.code2ProtocolConverter;
    const params = { uri: convert.asUri(context.document.uri), range: convert.asRange(context.range) };
    await client.sendNotification("galley/focus", params);
  };
  // It fails only if the server has just stopped, and the next one is told afresh.
  const report = () => void send().catch(() => undefined);
  return vscode.Disposable.from(
    server.onStateChanged(report),
    vscode.window.onDidChangeActiveTextEditor(report),
    vscode.window.onDidChangeTextEditorSelection(report),
  );
}
