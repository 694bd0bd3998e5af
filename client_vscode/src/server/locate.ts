import { homedir } from "node:os";
import * as path from "node:path";

import type { BundledServer } from "./bundled";
import { isProgram, onPath } from "./programs";
import { userValue } from "./settings";

export interface Located {
  program: string;
  source: string;
}

/** Finds the server: by the setting, then on PATH, then the bundled copy. A wrong setting is an error. */
export async function locateServer(bundled: BundledServer): Promise<Located | undefined> {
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
  const own = await bundled.find();
  return own ? { program: own, source: "the extension's private storage" } : undefined;
}
