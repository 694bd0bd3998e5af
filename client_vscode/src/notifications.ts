/** Notifications and dialogs, and the one place where an error is shown to the user. */

import * as vscode from "vscode";

/** Keeps text plain. Notifications and pickers read `[text](command:…)` and `$(icon)` as markup. */
export function escapeMarkup(text: string): string {
  return text.replace(/([\]$])\(/g, "$1\u200b(");
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** Runs an action and shows its error, if any. Resolves to whether it succeeded. */
export async function showingErrors(action: () => unknown): Promise<boolean> {
  try {
    await action();
    return true;
  } catch (error) {
    if (!(error instanceof vscode.CancellationError)) {
      void vscode.window.showErrorMessage(escapeMarkup(messageOf(error)));
    }
    return false;
  }
}

/** A notification with one button, which runs a command. It does not take the focus. */
function withButton(level: "showInformationMessage" | "showWarningMessage") {
  return (text: string, button: string, command: string, ...args: unknown[]): void => {
    void vscode.window[level](escapeMarkup(text), button).then((choice) => {
      if (choice) void vscode.commands.executeCommand(command, ...args);
    });
  };
}

export const notifyWithButton = withButton("showInformationMessage");
export const warnWithButton = withButton("showWarningMessage");

/** Asks in a modal dialog. If the user declines, it throws a `CancellationError`, which is never shown. */
export async function confirm(question: string, detail: string, button: string): Promise<void> {
  if (!(await vscode.window.showWarningMessage(question, { modal: true, detail }, button))) {
    throw new vscode.CancellationError();
  }
}
