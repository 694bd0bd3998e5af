/** The extension's own copy of the server: the bundled wheel, in a virtual environment in private storage. */

import { createHash } from "node:crypto";
import { existsSync } from "node:fs";
import { mkdir, readFile, readdir, rm, writeFile } from "node:fs/promises";
import * as path from "node:path";
import * as vscode from "vscode";

import { warnWithButton } from "../notifications";
import { WINDOWS, onPath, programFile, runProgram, type RunOptions } from "./programs";

const SCRIPTS = WINDOWS ? "Scripts" : "bin";
const COMPLETE = "complete";
// Galley's parser has no wheel for Python 3.15, so an earlier one is taken if there is one.
const PYTHONS = ["python3.14", "python3.13", "python3.12", "python3.11", "python3", "python", "py"];
const IS_RECENT = "import sys; sys.exit(not (3, 11) <= sys.version_info < (3, 16))";

type Step = [program: string, ...args: string[]];

export class BundledServer {
  private installing: Thenable<void> | undefined;

  constructor(
    private readonly context: vscode.ExtensionContext,
    private readonly log: vscode.LogOutputChannel,
  ) {}

  async find(): Promise<string | undefined> {
    const { folder } = await this.paths();
    return existsSync(path.join(folder, COMPLETE))
      ? programFile(path.join(folder, SCRIPTS), "galley")
      : undefined;
  }

  async install(): Promise<void> {
    this.installing ??= vscode.window.withProgress(
      { location: vscode.ProgressLocation.Notification, title: "Installing Galley", cancellable: true },
      (progress, token) => this.build(progress, token),
    );
    try {
      await this.installing;
    } finally {
      this.installing = undefined;
    }
  }

  /** The folder is named after the wheel's content, so that an updated extension never runs an old server. */
  private async paths(): Promise<{ wheel: string; folder: string }> {
    const bundled = this.context.asAbsolutePath(path.join("dist", "server"));
    const [name = ""] = await readdir(bundled);
    const wheel = path.join(bundled, name);
    const digest = createHash("sha256").update(await readFile(wheel));
    const storage = this.context.globalStorageUri.fsPath;
    return { wheel, folder: path.join(storage, "servers", digest.digest("hex").slice(0, 12)) };
  }

  private async build(
    progress: vscode.Progress<{ message: string }>,
    token: vscode.CancellationToken,
  ): Promise<void> {
    const { wheel, folder } = await this.paths();
    const abort = new AbortController();
    token.onCancellationRequested(() => abort.abort());
    // The installers run outside the project, whose files must not choose an index or shadow a module.
    const options: RunOptions = {
      cwd: path.dirname(folder),
      signal: abort.signal,
      onOutput: (line) => this.log.info(line),
    };
    await rm(folder, { recursive: true, force: true });
    await mkdir(options.cwd, { recursive: true });

    progress.report({ message: "looking for uv or Python…" });
    const [create, install] = await steps(folder, wheel, options);
    for (const [message, [program, ...args]] of [
      ["making an environment…", create],
      ["fetching the server's packages…", install],
    ] as const) {
      progress.report({ message });
      this.log.info(`Running ${[program, ...args].join(" ")}`);
      if (await runProgram(program, args, options)) continue;
      if (!token.isCancellationRequested) {
        warnWithButton("The server could not be installed. The log says why.", "Show Log", "galley.showLog");
      }
      throw new vscode.CancellationError();
    }
    await writeFile(path.join(folder, COMPLETE), "");
    // Windows refuses to delete an earlier copy while another window runs it. The next install tries again.
    const earlier = (await readdir(options.cwd)).filter((name) => name !== path.basename(folder));
    await Promise.allSettled(earlier.map((name) => rm(path.join(options.cwd, name), { recursive: true })));
  }
}

async function steps(folder: string, wheel: string, options: RunOptions): Promise<[Step, Step]> {
  const inner = programFile(path.join(folder, SCRIPTS), "python");
  const uv = await onPath("uv");
  if (uv) {
    return [
      [uv, "venv", "--no-project", "--python", ">=3.11,<3.15", folder],
      [uv, "pip", "install", "--compile-bytecode", "--python", inner, wheel],
    ];
  }
  for (const name of PYTHONS) {
    const python = await onPath(name);
    if (python && (await runProgram(python, ["-c", IS_RECENT], options))) {
      return [
        [python, "-m", "venv", folder],
        [inner, "-m", "pip", "install", "--disable-pip-version-check", wheel],
      ];
    }
  }
  if (options.signal.aborted) throw new vscode.CancellationError();
  throw new Error("Galley needs uv, or Python 3.11 to 3.15, on PATH. Install one and reload the window.");
}
