/** Bundles the extension and its webview into dist/, with the licences of the packages that they contain. */

import { readFile, readdir, rm, writeFile } from "node:fs/promises";
import { build } from "esbuild";

await rm("dist", { recursive: true, force: true });
const common = { bundle: true, minify: true, metafile: true, logLevel: "warning" };
const bundles = await Promise.all([
  build({
    ...common,
    entryPoints: ["src/extension.ts"],
    outdir: "dist",
    platform: "node",
    target: "node20",
    external: ["vscode"],
  }),
  build({ ...common, entryPoints: ["webview/main.ts"], outdir: "dist/webview", target: "chrome128" }),
]);

const inputs = bundles.flatMap(({ metafile }) => Object.keys(metafile.inputs));
const folders = new Set(inputs.flatMap((input) => input.match(/.*node_modules\/(?:@[^/]+\/)?[^/]+/) ?? []));
const notices = [`Galley\n\n${await readFile("../LICENSE", "utf8")}`];
for (const folder of folders) {
  const licence = (await readdir(folder)).find((name) => /^licen[cs]e/i.test(name));
  notices.push(
    `${folder.split("node_modules/").at(-1)}\n\n${await readFile(`${folder}/${licence}`, "utf8")}`,
  );
}
await writeFile("dist/LICENSES.txt", notices.join("\n\n"));
