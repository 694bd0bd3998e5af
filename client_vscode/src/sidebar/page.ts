import { randomUUID } from "node:crypto";
import * as vscode from "vscode";

/** The policy allows the bundled script and style, and images given as data. Nothing can reach the network. */
export function page(webview: vscode.Webview, folder: vscode.Uri): string {
  const nonce = randomUUID();
  const address = (name: string) => webview.asWebviewUri(vscode.Uri.joinPath(folder, name)).toString();
  const policy = [
    "default-src 'none'",
    `script-src 'nonce-${nonce}'`,
    `style-src 'nonce-${nonce}'`,
    "img-src data:",
    "base-uri 'none'",
    "form-action 'none'",
  ];
  return `<!DOCTYPE html>
<html lang="en">
  <head>
    <meta charset="utf-8">
    <meta http-equiv="Content-Security-Policy" content="${policy.join("; ")}">
    <meta name="viewport" content="width=device-width, initial-scale=1">
    <title>Galley</title>
    <link rel="stylesheet" nonce="${nonce}" href="${address("main.css")}">
  </head>
  <body><script nonce="${nonce}" src="${address("main.js")}"></script></body>
</html>`;
}
