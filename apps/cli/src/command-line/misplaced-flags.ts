import type { Command } from "commander";
import { laneOfShorthand } from "./shorthand.ts";

/**
 * What follows a program's name is the program's. So `exec id --lane box` would run `id --lane box` on the default
 * lane, which may be this machine. Throws for such a line, unless `--` says that this is meant.
 *
 * @param line The whole command line, which ends with `argv`.
 */
export function refuseMisplacedFlags(command: Command, argv: readonly string[], line: readonly string[]): void {
  if (line.at(-argv.length - 1) === "--") return;
  const ours = command.options.map(({ long }) => long);
  const misplaced = argv.find((argument, index) => {
    if (ours.includes(argument.split("=")[0])) return true;
    // Other short flags are too common to be taken for ours, and do not choose the lane.
    return argument === "-l"
      ? index + 1 < argv.length
      : argument.startsWith("-l") && laneOfShorthand(argument.slice(2));
  });
  if (misplaced === undefined) return;
  // Its value may be a secret.
  const flag = misplaced.startsWith("--") ? misplaced.split("=")[0] : "-l";
  const [start, program] = [`execenv ${command.name()}`, argv[0]];
  throw new Error(
    `${flag} comes after ${program}, so nothing was run. If it is for execenv, write: ${start} ${flag} … -- ${program}. If it is for ${program}, write: ${start} -- ${program} ${flag} …`,
  );
}
