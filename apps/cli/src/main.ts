import { commandLineArguments } from "./command-line/raw-arguments.ts";
import { exitNow } from "./process/exit.ts";
import { run } from "./program.ts";

// Exit explicitly: an open stdin could keep the event loop alive forever. All output has been flushed by now.
exitNow(await run(await commandLineArguments()));
