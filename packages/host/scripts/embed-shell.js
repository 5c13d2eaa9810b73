// Builds the shell files into a module, so that a bundler takes them along. Blank lines stay: here-documents use them.
import { readdirSync, readFileSync, writeFileSync } from "node:fs";

const folder = new URL("../shell/", import.meta.url);
const declarations = readdirSync(folder).map((file) => {
  const constant = file
    .replace(/\.\w+$/, "_SCRIPT")
    .replaceAll("-", "_")
    .toUpperCase();
  const code = readFileSync(new URL(file, folder), "utf8").replace(/^ *((#|\/\/).*\n)?/gm, "");
  return `export const ${constant}: string = ${JSON.stringify(code)};\n`;
});
writeFileSync(new URL("../src/commands/scripts.generated.ts", import.meta.url), declarations.join(""));
