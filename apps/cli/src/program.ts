import { Command, CommanderError } from "commander";
import { addLaneCommands, withLaneOptions } from "./commands/definitions.ts";
import { PROGRAM_HELP } from "./commands/help.ts";
import { addConformanceCommand } from "./conformance/command.ts";
import { addDeviceCommands } from "./device/commands.ts";
import { printNotice, write } from "./output/write.ts";
import { EXIT, Interruption } from "./process/exit.ts";
import { version } from "./version.ts";

/** Runs a command line, and returns the exit code. */
export async function run(argv: readonly string[]): Promise<number> {
  try {
    return await dispatch(argv);
  } catch (thrown) {
    if (thrown instanceof Interruption) return thrown.exitCode;
    const { message = String(thrown), code } = Object(thrown) as Partial<NodeJS.ErrnoException>;
    await printNotice(message);
    return code === "timeout" ? EXIT.timeout : EXIT.ownFailure;
  }
}

async function dispatch(argv: readonly string[]): Promise<number> {
  let exitCode = 0;
  let help = "";
  const collectHelp = (text: string): void => void (help += text);
  const program = withLaneOptions(new Command("execenv"))
    .description("Run commands and work on files here, over SSH, or in a sandbox.")
    .version(version(), "-V, --version", "print the version")
    .addHelpText("after", PROGRAM_HELP)
    .configureOutput({ writeOut: collectHelp, writeErr: collectHelp, outputError() {} })
    .enablePositionalOptions()
    .exitOverride();

  const setExitCode = (code: number): void => void (exitCode = code);
  addLaneCommands(program, argv, setExitCode);
  addConformanceCommand(program, setExitCode);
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

function usageError({ message }: CommanderError): Error {
  // Hide the value in an unknown `--option=value`, since it may be a secret.
  const cause = message.replace(/^error: /, "").replace(/^(unknown option '[^=]*=).*'/s, "$1…'");
  return new Error(`${cause.replace("\n(Did you", " (Did you")}${cause.endsWith(".") ? "" : "."} See execenv --help.`);
}
