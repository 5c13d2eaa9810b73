import { readFileSync } from "node:fs";
import { Command, CommanderError, Option } from "commander";
import { collect } from "./collect.ts";
import type { ConformanceFlags } from "./conformance.ts";
import { addDeviceCommands } from "./device/commands.ts";
import type { ExecFlags } from "./exec.ts";
import { EXIT, Interruption } from "./exit.ts";
import { CONFORMANCE_HELP, EXEC_HELP, PROGRAM_HELP, RECLAIM_HELP } from "./help.ts";
import { complain, write } from "./output.ts";
import type { ReclaimFlags } from "./reclaim.ts";

/** Runs a command line, and gives the exit code. */
export async function run(argv: readonly string[]): Promise<number> {
  try {
    return await dispatch(argv);
  } catch (thrown) {
    if (thrown instanceof Interruption) return thrown.exitCode;
    const { message = String(thrown), code } = Object(thrown) as Partial<NodeJS.ErrnoException>;
    await complain(message);
    return code === "timeout" ? EXIT.timeout : EXIT.ownFailure;
  }
}

// Each command is imported when it runs, so that none pays for another's start-up.
async function dispatch(argv: readonly string[]): Promise<number> {
  let exitCode = 0;
  let help = "";
  const keepHelp = (text: string): void => void (help += text);
  const program = withLaneOptions(new Command("execenv"))
    .description("Run commands on any lane: this machine, an SSH server, or whatever starts a shell.")
    .version(version(), "-V, --version", "print the version")
    .addHelpText("after", PROGRAM_HELP)
    .configureOutput({ writeOut: keepHelp, writeErr: keepHelp, outputError() {} })
    .enablePositionalOptions()
    .exitOverride();

  withLaneOptions(program.command("exec"))
    .description("run a command, and pass its input, output and exit code through")
    .usage("[options] (-- PROGRAM [ARGUMENT...] | -c TEXT)")
    .argument("[argv...]", "a program and its arguments, which nothing expands")
    .option("-c, --command <text>", "run shell text instead of a program")
    .addHelpText("after", EXEC_HELP)
    .passThroughOptions()
    .action(async (words: string[], flags: ExecFlags) => {
      const { exec } = await import("./exec.ts");
      exitCode = await exec(words, { ...program.opts(), ...flags });
    });

  withLaneOptions(program.command("conformance"))
    .description("check that a lane keeps the contract")
    .addOption(new Option("--reporter <name>", "the report's format").choices(["terminal", "json", "junit"]))
    .addOption(new Option("--json", "the same as --reporter json").conflicts("reporter"))
    .option("-o, --output <file>", "write the report to a file; .json and .xml imply the format")
    .option("--filter <text>", "run only the cases whose id holds this; may be repeated", collect)
    .option("--slow", "also run the cases that take over a minute")
    .addHelpText("after", CONFORMANCE_HELP)
    .action(async (flags: ConformanceFlags) => {
      const { conformance } = await import("./conformance.ts");
      exitCode = await conformance({ ...program.opts(), ...flags });
    });

  for (const name of ["ps", "prune"] as const) {
    const command = withLaneOptions(program.command(name), "only this lane's back end; by default, that of every lane")
      .description(
        name === "ps" ? "list sandboxes, and whether their owners live" : "remove sandboxes whose owner is gone",
      )
      .option("--label <name=value>", "only those with this label; may be repeated", collect)
      .option("--json", "print JSON")
      .addHelpText("after", RECLAIM_HELP)
      .action(async (flags: ReclaimFlags) => {
        exitCode = await (await import("./reclaim.ts"))[name]({ ...program.opts(), ...flags });
      });
    if (name === "prune") command.option("--dry-run", "only say what would be removed");
  }

  addDeviceCommands(program);

  try {
    await program.parseAsync(argv, { from: "user" });
    return exitCode;
  } catch (thrown) {
    if (!(thrown instanceof CommanderError)) throw thrown;
    if (help === "") throw usageError(thrown);
    const wasAskedFor = thrown.exitCode === 0;
    await write(wasAskedFor ? "stdout" : "stderr", help);
    return wasAskedFor ? 0 : EXIT.ownFailure;
  }
}

function withLaneOptions(
  command: Command,
  lane: string = "the lane; by default, the configuration's default lane",
): Command {
  return command.option("-l, --lane <name>", lane).option("--config <file>", "the configuration, in YAML or JSON");
}

function usageError({ message }: CommanderError): Error {
  // What follows the = of an unknown option may be a secret.
  const cause = message.replace(/^error: /, "").replace(/^(unknown option '[^=]*=).*'/s, "$1…'");
  return new Error(`${cause.replace("\n(Did you", " (Did you")}${cause.endsWith(".") ? "" : "."} See execenv --help.`);
}

function version(): string {
  return (JSON.parse(readFileSync(new URL("../package.json", import.meta.url), "utf8")) as { version: string }).version;
}
