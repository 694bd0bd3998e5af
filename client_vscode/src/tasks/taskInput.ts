/** The palette's box for a task. It is a picker, so that `@` can suggest files. */

import * as vscode from "vscode";

import { escapeMarkup } from "../notifications";
import { baseName, folderName } from "../wording";
import { completeMention, openMention } from "./mentions";
import type { PathSearch } from "./paths";

interface Item extends vscode.QuickPickItem {
  path?: string;
}

export interface Prompt {
  title: string;
  placeholder: string;
  value: string;
  /** What goes along with the task. */
  attached: string | undefined;
}

export function askForTask(prompt: Prompt, search: PathSearch): Promise<string | undefined> {
  const picker = vscode.window.createQuickPick<Item>();
  const send: Item = {
    label: "$(send) Send",
    description: prompt.attached ? `with ${escapeMarkup(prompt.attached)}` : "",
    alwaysShow: true,
  };
  picker.title = `Galley: ${prompt.title}`;
  picker.placeholder = `${prompt.placeholder} Type @ to add a file.`;
  picker.value = prompt.value;
  picker.ignoreFocusOut = true;
  picker.items = [send];

  picker.onDidChangeValue(async (value) => {
    const query = openMention(value);
    const paths = query === undefined ? [] : await search.matching(query);
    if (picker.value === value) picker.items = paths.length ? paths.map(fileItem) : [send];
  });
  return new Promise((resolve) => {
    picker.onDidAccept(() => {
      const path = picker.selectedItems[0]?.path;
      if (path && openMention(picker.value) !== undefined) {
        picker.value = completeMention(picker.value, path);
        picker.items = [send];
      } else if (picker.value.trim()) {
        resolve(picker.value.trim());
        picker.hide();
      }
    });
    picker.onDidHide(() => {
      resolve(undefined);
      picker.dispose();
    });
    picker.show();
  });
}

function fileItem(path: string): Item {
  return {
    path,
    label: `$(file) ${escapeMarkup(baseName(path))}`,
    description: escapeMarkup(folderName(path)),
    alwaysShow: true,
  };
}
