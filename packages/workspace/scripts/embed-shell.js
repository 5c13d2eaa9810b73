// Builds the shell file into a module, so that a bundler takes it along.
import { readFileSync, writeFileSync } from "node:fs";

const code = readFileSync(new URL("../shell/search.sh", import.meta.url), "utf8").replace(/^ *(#.*\n)?/gm, "");
writeFileSync(
  new URL("../src/search.generated.ts", import.meta.url),
  `export const SEARCH_SCRIPT: string = ${JSON.stringify(code)};\n`,
);
