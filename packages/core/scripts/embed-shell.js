// Builds the shell file into a module, so that a bundler takes it along.
import { readFileSync, writeFileSync } from "node:fs";

const code = readFileSync(new URL("../shell/terminal.sh", import.meta.url), "utf8").replace(/^ *(#.*\n)?/gm, "");
writeFileSync(
  new URL("../src/terminal/leader.generated.ts", import.meta.url),
  `export const LEADER_SCRIPT: string = ${JSON.stringify(code)};\n`,
);
