// Builds a package's shell/ folder into the module that the argument names, so that a bundler takes the files along.
// `long-text.sh` becomes LONG_TEXT_SCRIPT. Blank lines stay: here-documents use them.
import { readdirSync, readFileSync, writeFileSync } from "node:fs";

const declarations = readdirSync("shell").map((file) => {
  const constant = file
    .replace(/\.\w+$/, "_SCRIPT")
    .replaceAll("-", "_")
    .toUpperCase();
  const code = readFileSync(`shell/${file}`, "utf8").replace(/^ *((#|\/\/).*\n)?/gm, "");
  return `export const ${constant}: string = ${JSON.stringify(code)};\n`;
});
writeFileSync(process.argv[2], declarations.join(""));
