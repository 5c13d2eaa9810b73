import type { Command } from "commander";
import { laneOfShorthand } from "./shorthand.ts";

/**
 * Throws if one of our flags comes after the program's name, unless `--` precedes the program. Otherwise `exec id
 * --lane box` would run `id --lane box` on the default lane, which may be this machine.
 *
 * @param line The whole command line, which ends with `argv`.
 */
export function refuseMisplacedFlags(command: Command, argv: readonly string[], line: readonly string[]): void {
  if (line.at(-argv.length - 1) === "--") return;
  const ourFlags = command.options.map(({ long }) => long);
  const misplaced = argv.find((argument, index) => {
    if (ourFlags.includes(argument.split("=")[0])) return true;
    // Of our short flags, check only -l: it chooses the lane, and the others are common in other programs.
    return argument === "-l"
      ? index + 1 < argv.length
      : argument.startsWith("-l") && laneOfShorthand(argument.slice(2));
  });
  if (misplaced === undefined) return;
  // Leave the flag's value out of the message, since it may be a secret.
  const flag = misplaced.startsWith("--") ? misplaced.split("=")[0] : "-l";
  const [start, program] = [`execenv ${command.name()}`, argv[0]];
  throw new Error(
    `${flag} comes after ${program}, so nothing was run. If it is for execenv, write: ${start} ${flag} … -- ${program}. If it is for ${program}, write: ${start} -- ${program} ${flag} …`,
  );
}
