/** Builds galley.vsix, which carries the server's wheel from ../dist. */

import { existsSync } from "node:fs";
import { cp, readFile } from "node:fs/promises";
import process from "node:process";
import { createVSIX } from "@vscode/vsce";

const { version } = JSON.parse(await readFile("package.json", "utf8"));
const wheel = `galley_agent-${version}-py3-none-any.whl`;
if (!existsSync(`../dist/${wheel}`)) {
  process.stderr.write(`There is no dist/${wheel}. Run \`make vsix\`, which builds it first.\n`);
  process.exit(1);
}

await import("./build.mjs");
await cp(`../dist/${wheel}`, `dist/server/${wheel}`);
await createVSIX({
  packagePath: "galley.vsix",
  dependencies: false,
  allowMissingRepository: true,
  skipLicense: true,
});
