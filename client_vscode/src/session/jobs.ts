import * as vscode from "vscode";

import type { Handlers } from "../commands";
import type { CurrentSession } from "./current";

/** The commands behind a job's row in the sidebar. */
export function jobCommands(session: CurrentSession): Handlers {
  return {
    stopJob: (job: string) => session.request("stopJob", { job }),
    // In a remote window, VS Code forwards the port before it opens the browser.
    openPreview: (url: string) =>
      session.state?.jobs.some(({ urls }) => urls.includes(url)) &&
      vscode.env.openExternal(vscode.Uri.parse(url)),
  };
}
