/** Telling the user, and the boundary where a failure becomes a sentence. */

import * as vscode from "vscode";

/** Notifications and pickers read `[text](command:…)` and `$(icon)` as markup. A file's name could hold either. */
export function inert(text: string): string {
  return text.replace(/([\]$])\(/g, "$1\u200b(");
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** Resolves to whether the action went through. */
export async function reporting(action: () => unknown): Promise<boolean> {
  try {
    await action();
    return true;
  } catch (error) {
    if (!(error instanceof vscode.CancellationError)) {
      void vscode.window.showErrorMessage(inert(messageOf(error)));
    }
    return false;
  }
}

/** A notification with one button, which runs a command. It does not take the focus. */
export function offer(text: string, button: string, command: string, ...args: unknown[]): void {
  void vscode.window.showInformationMessage(inert(text), button).then((choice) => {
    if (choice) void vscode.commands.executeCommand(command, ...args);
  });
}

/** Declining ends the command that asked. */
export async function confirm(question: string, detail: string, button: string): Promise<void> {
  if (!(await vscode.window.showWarningMessage(question, { modal: true, detail }, button))) {
    throw new vscode.CancellationError();
  }
}
