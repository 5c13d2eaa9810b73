// Builds the shell programs into a module, without the comments and indentation that the wire does not need.
import { readFileSync, writeFileSync } from "node:fs";

const PROGRAMS = {
  FILE_SHELL: "file-shell.sh",
  COMMAND_SHELL: "command-shell.sh",
  LAUNCHER: "launcher.sh",
  SANDBOX_INIT: "sandbox-init.sh",
};

/** @param {string} name @returns {string[]} */
function linesOf(name) {
  return readFileSync(new URL(`../shell/${name}`, import.meta.url), "utf8")
    .split(/\r?\n/)
    .map((line) => line.replace(/(^|\s)# .*|^#$/, "").trim())
    .filter((line) => line !== "")
    .flatMap((line) => (line.startsWith(". ./") ? linesOf(line.slice(". ./".length)) : line));
}

const declarations = Object.entries(PROGRAMS).map(
  ([constant, name]) => `export const ${constant}: string = ${JSON.stringify(linesOf(name).join("\n"))};\n`,
);
writeFileSync(new URL("../src/programs.generated.ts", import.meta.url), declarations.join(""));
