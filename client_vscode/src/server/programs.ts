/** Finding and running other programs. */

import { spawn } from "node:child_process";
import { constants } from "node:fs";
import { access, stat } from "node:fs/promises";
import * as path from "node:path";
import { createInterface } from "node:readline";

export const WINDOWS = process.platform === "win32";

export function programFile(folder: string, name: string): string {
  return path.join(folder, WINDOWS ? `${name}.exe` : name);
}

export async function isProgram(file: string): Promise<boolean> {
  try {
    await access(file, constants.X_OK);
    return !(await stat(file)).isDirectory();
  } catch {
    return false;
  }
}

/** Relative entries of PATH are passed over, since they would find a program in the project. */
export async function onPath(name: string): Promise<string | undefined> {
  for (const folder of (process.env["PATH"] ?? "").split(path.delimiter)) {
    const file = programFile(folder, name);
    if (path.isAbsolute(folder) && (await isProgram(file))) return file;
  }
  return undefined;
}

export interface RunOptions {
  cwd: string;
  signal: AbortSignal;
  onOutput: (line: string) => void;
}

/** Resolves to whether it succeeded. No shell is involved. */
export function runProgram(program: string, args: string[], options: RunOptions): Promise<boolean> {
  const { cwd, signal, onOutput } = options;
  return new Promise((resolve) => {
    const child = spawn(program, args, { cwd, signal, stdio: ["ignore", "pipe", "pipe"], windowsHide: true });
    for (const input of [child.stdout, child.stderr]) createInterface({ input }).on("line", onOutput);
    child.on("error", (error) => {
      onOutput(error.message);
      resolve(false);
    });
    child.on("close", (status) => resolve(status === 0));
  });
}
