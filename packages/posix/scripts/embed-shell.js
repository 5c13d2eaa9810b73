// Builds the shell programs into a module, without the comments and indentation that the wire does not need.
import { readFileSync, writeFileSync } from "node:fs";

/** @param {string} name */
function textOf(name) {
  return readFileSync(new URL(`../shell/${name}`, import.meta.url), "utf8");
}

/** @param {string} name @returns {string[]} */
function linesOf(name) {
  return textOf(name)
    .split(/\r?\n/)
    .map((line) => line.replace(/(^|\s)# .*|^#$/, "").trim())
    .filter((line) => line !== "")
    .flatMap((line) => (line.startsWith(". ./") ? linesOf(line.slice(". ./".length)) : line));
}

/** A variable that the target exports stays exported when the program assigns to it. @param {string} name */
function programOf(name) {
  if (!name.endsWith(".sh")) return textOf(name).replace(/^ *(#.*)?\r?\n/gm, "");
  const code = linesOf(name).join("\n");
  const variables = [...new Set(code.match(/\b_[a-z_]+\b/g))];
  return variables.length > 0 ? `unset ${variables.join(" ")}\n${code}` : code;
}

const PROGRAMS = {
  FIRST_SHELL: "first-shell.sh",
  FILE_SHELL: "file-shell.sh",
  COMMAND_SHELL: "command-shell.sh",
  LAUNCHER: "launcher.sh",
  TERMINAL_LAUNCHER: "terminal-launcher.sh",
  KEEPER: "keeper.sh",
  WATCHDOG: "watchdog.sh",
  SANDBOX_INIT: "sandbox-init.sh",
  TRUST_WORKSPACE: "trust-workspace.sh",
  PERL_RELAY: "port-relay.pl",
  PYTHON_RELAY: "port-relay.py",
  NC_RELAY: "port-relay-nc.sh",
  BASH_RELAY: "port-relay-bash.sh",
};

const declarations = Object.entries(PROGRAMS).map(
  ([constant, name]) => `export const ${constant}: string = ${JSON.stringify(programOf(name))};\n`,
);
writeFileSync(new URL("../src/programs.generated.ts", import.meta.url), declarations.join(""));
