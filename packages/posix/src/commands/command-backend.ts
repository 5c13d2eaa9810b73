import type { CommandBackend } from "@execenv/core/adapter";
import type { Dialect } from "../dialect.ts";
import type { Link } from "../link.ts";
import { launchRequest } from "./launch-request.ts";
import { Processes } from "./processes.ts";
import { RemoteCommand } from "./remote-command.ts";

/** Commands as requests to the engine's shells, each in one round trip. */
export function createCommandBackend(link: Link, dialect: Dialect): CommandBackend {
  const processes = new Processes(link, dialect);
  return {
    signalAll: processes.signalAll,
    async start(request, listener) {
      const marker = processes.nextMarker();
      const launch = launchRequest(request, dialect, marker);
      const shell = await link.commands.acquire(request.streaming ? "own" : "queued", request.abortSignal);
      return new RemoteCommand({ link, processes, shell, request, launch, marker, listener });
    },
  };
}
