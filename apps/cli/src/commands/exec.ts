import { type Command, unwrap } from "@execenv/core";
import type { LaneFlags } from "./configuration.ts";
import { forwardInput, hasInput } from "./stdin.ts";
import { withLanes } from "./with-lanes.ts";

/** The flags of `execenv exec`. */
export interface ExecFlags extends LaneFlags {
  command?: string;
}

/** Runs one command in an env of its own, and gives its exit code. */
export function exec(argv: readonly string[], flags: ExecFlags): Promise<number> {
  const command = chooseCommand(argv, flags.command);
  return withLanes(flags, async ({ lanes, abortSignal, stop, print }) => {
    const env = unwrap(await lanes.open(flags.lane, { abortSignal }));
    const stdin = hasInput() ? "pipe" : undefined;
    const running = env.execStream(command, { stdin, abortSignal });
    if (stdin) forwardInput(running).catch(stop);

    for await (const event of running) {
      if (event.type === "stdout" || event.type === "stderr") await print(event.type, event.data);
      else if (event.type === "exit") return event.exitCode;
      else if (event.type === "error") throw event.error;
    }
    throw new Error("The command ended without an exit status.");
  });
}

function chooseCommand(argv: readonly string[], text: string | undefined): Command {
  if (text === undefined && argv.length === 0) {
    throw new Error("There is no command to run. Write execenv exec -- PROGRAM ARGUMENT..., or execenv exec -c TEXT.");
  }
  if (text !== undefined && argv.length > 0) {
    throw new Error("-c takes the whole command as one argument, and no program beside it. Put the text in quotes.");
  }
  return text ?? argv;
}
