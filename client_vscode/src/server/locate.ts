import { homedir } from "node:os";
import * as path from "node:path";

import type { PrivateCopy } from "./privateCopy";
import { isProgram, onPath } from "./programs";
import { userValue } from "./settings";

export interface Located {
  program: string;
  source: string;
}

/** The setting, then PATH, then the private copy. A wrong setting is an error, not a reason to look further. */
export async function locateServer(privateCopy: PrivateCopy): Promise<Located | undefined> {
  const setting = userValue("serverPath");
  if (typeof setting === "string" && setting.trim()) {
    const program = setting.trim().replace(/^~(?=[\\/])/, homedir);
    if (!path.isAbsolute(program) || !(await isProgram(program))) {
      throw new Error(`The setting galley.serverPath must be the full path of a program, not "${setting}".`);
    }
    return { program, source: "the setting galley.serverPath" };
  }
  const found = await onPath("galley");
  if (found) return { program: found, source: "PATH" };
  const own = await privateCopy.find();
  return own ? { program: own, source: "the extension's private storage" } : undefined;
}
