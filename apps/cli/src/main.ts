import { commandLineArguments } from "./command-line/raw-arguments.ts";
import { exitNow } from "./process/exit.ts";
import { run } from "./program.ts";

// Stdin may never end, so the event loop may never empty. Every write has been awaited by now.
exitNow(await run(await commandLineArguments()));
