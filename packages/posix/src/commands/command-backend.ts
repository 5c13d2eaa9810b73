import { type CommandBackend, runInTerminal } from "@execenv/core/adapter";
import { RemoteJob } from "../background/remote-job.ts";
import { RemoteTerminal } from "../terminal/remote-terminal.ts";
import { launchRequest } from "./launch-request.ts";
import type { CommandContext } from "./process-tracker.ts";
import { RemoteCommand } from "./remote-command.ts";

/** A command that starts this soon after the last one ended is part of a burst: its shell is still getting ready. */
const PREPARATION_MS = 5;
/** After this many commands in a row have had to wait for that preparation, a second shell is opened to alternate. */
const BURST_LENGTH = 4;

/** Runs commands as requests to the engine's shells, each in one round trip. */
export function createCommandBackend(context: CommandContext, hasTerminals: boolean): CommandBackend {
  const { connection, dialect, processes } = context;
  let lastEnd = Number.NEGATIVE_INFINITY;
  let burst = 0;
  const noteEnd = (): void => void (lastEnd = performance.now());
  return {
    signalAll: processes.signalAll,
    prepareBackground: (request) => new RemoteJob(context, request),
    restoreBackground: (id, saved) => RemoteJob.restore(context, id, saved),
    startTerminal: hasTerminals
      ? (request, listener) => runInTerminal(new RemoteTerminal(context, request), request, listener)
      : undefined,
    async start(request, listener) {
      const marker = processes.nextMarker();
      const launch = launchRequest(request, dialect, marker);
      const priority = request.streaming ? "unlimited" : "limited";
      const shell = await connection.commandShells.acquire(priority, request.abortSignal);
      // Keep a file shell ready, so that killing this command does not have to wait for a new channel.
      connection.fileShells.keepOneReady();
      burst = performance.now() - lastEnd < PREPARATION_MS ? burst + 1 : 0;
      if (burst === BURST_LENGTH) connection.commandShells.addSpare();
      const command = new RemoteCommand({ connection, dialect, processes, shell, request, launch, marker, listener });
      command.finished.then(noteEnd, noteEnd);
      return command;
    },
  };
}
