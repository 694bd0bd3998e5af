// Node loads this into every process of a check. If the process is Jest or Vitest, it asks for a JSON report too.
const fs = require("fs");
const path = require("path");

function runner() {
  try {
    const script = fs.realpathSync(process.argv[1]).replace(/\\/g, "/");
    if (/\/jest(-cli)?\/bin\/jest\.js$/.test(script)) return "jest";
    return /\/vitest\/vitest\.mjs$/.test(script) ? "vitest" : "";
  } catch {
    return "";
  }
}

const folder = process.env.GALLEY_REPORTS;
const name = folder && runner();
const given = (option) => process.argv.some((word) => word.startsWith(option));
if (name && !["--json", "--outputFile", "--listTests", "--version", "--help"].some(given)) {
  // Without the variable, a runner that a test starts does not report too.
  delete process.env.GALLEY_REPORTS;
  const report = path.join(folder, `${process.pid}.${name}`);
  fs.writeFileSync(`${report}.folder`, process.cwd());
  const options =
    name === "jest"
      ? ["--json", `--outputFile=${report}`]
      : [...(given("--reporter") ? [] : ["--reporter=default"]), "--reporter=json", `--outputFile.json=${report}`];
  const end = process.argv.indexOf("--");
  process.argv.splice(end < 0 ? process.argv.length : end, 0, ...options);
}
