import { type Command, Option } from "commander";
import { collect } from "../command-line/flags.ts";
import type { ConformanceFlags } from "./flags.ts";

const REPORTERS = ["terminal", "json", "junit", "markdown", "github"];

const HELP = `
The exit code is 0 if no case fails, 1 if one does or an expected failure passes,
and 125 if a lane cannot be opened.

A file of expected failures has one "id # reason" on each line. Those after a
line "[name]" hold for that lane alone.

Examples:
  execenv conformance --lane box
  execenv conformance --lane box --filter exit. --json
  execenv conformance --lane box --lane local --output lanes.md
  execenv conformance --reporter github --expected-failures known.txt`;

/** Adds the subcommand `conformance`, which imports its code only when it runs. */
export function addConformanceCommand(program: Command, setExitCode: (code: number) => void): void {
  program
    .command("conformance")
    .description("check that lanes keep the contract")
    .option("-l, --lane <name>", "the lane, by default the configuration's; repeat it to compare lanes", collect)
    .option("--config <file>", "the configuration, in YAML or JSON")
    .addOption(new Option("--reporter <name>", "the report's format").choices(REPORTERS))
    .addOption(new Option("--json", "the same as --reporter json").conflicts("reporter"))
    .option("-o, --output <file>", "write the report to a file; .json and .xml imply the format")
    .option("--filter <text>", "run only the cases whose id holds this; may be repeated", collect)
    .option("--expected-failures <file>", "the cases that are known to fail, and must not pass")
    .option("--slow", "also run the cases that take over a minute")
    .addHelpText("after", HELP)
    .action(async (flags: ConformanceFlags) => {
      const { conformance } = await import("./run.ts");
      setExitCode(await conformance({ ...program.opts(), ...flags }));
    });
}
