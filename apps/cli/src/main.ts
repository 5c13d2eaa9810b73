import { commandLineArguments } from "./arguments.ts";
import { run } from "./program.ts";

// Each write reports its own failure. Without a listener, the stream would also end the process.
for (const stream of [process.stdout, process.stderr]) stream.on("error", () => {});

// Stdin may never end, so the event loop may never empty. Every write has been awaited by now.
process.exit(await run(await commandLineArguments()));
