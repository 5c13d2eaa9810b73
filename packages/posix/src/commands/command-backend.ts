import { type CommandBackend, runInTerminal } from "@execenv/core/adapter";
import { RemoteJob } from "../background/remote-job.ts";
import type { Dialect } from "../dialect.ts";
import type { Link } from "../link.ts";
import { RemoteTerminal, type Terminals } from "../terminal/remote-terminal.ts";
import { launchRequest } from "./launch-request.ts";
import type { Processes } from "./processes.ts";
import { RemoteCommand } from "./remote-command.ts";

/** A shell needs about this long to get ready for its next command. */
const REST_MS = 5;
/** After so many commands in a row that gave their shell no rest, two shells take turns. */
const BURST_LENGTH = 4;

/** Commands as requests to the engine's shells, each in one round trip. */
export function createCommandBackend(
  link: Link,
  dialect: Dialect,
  processes: Processes,
  terminals: Terminals | undefined,
): CommandBackend {
  let lastEnd = Number.NEGATIVE_INFINITY;
  let burst = 0;
  const noteEnd = (): void => void (lastEnd = performance.now());
  return {
    signalAll: processes.signalAll,
    prepareBackground: (request) => new RemoteJob({ link, dialect, processes, request }),
    restoreBackground: (id, saved) => RemoteJob.restore({ link, dialect, processes }, id, saved),
    startTerminal:
      terminals &&
      ((request, listener) =>
        runInTerminal(new RemoteTerminal({ ...terminals, link, dialect, processes }, request), request, listener)),
    async start(request, listener) {
      const marker = processes.nextMarker();
      const launch = launchRequest(request, dialect, marker);
      const shell = await link.commands.acquire(request.streaming ? "own" : "queued", request.abortSignal);
      // A kill must not have to wait for a channel.
      link.files.keepOneReady();
      burst = performance.now() - lastEnd < REST_MS ? burst + 1 : 0;
      if (burst === BURST_LENGTH) link.commands.addSpare();
      const command = new RemoteCommand({ link, processes, shell, request, launch, marker, listener });
      command.finished.then(noteEnd, noteEnd);
      return command;
    },
  };
}
