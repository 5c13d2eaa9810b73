import { failure, show } from "@execenv/core/adapter";
import { permanentFailure } from "@execenv/core/internal";
import type { Daemon } from "../daemon/daemon.ts";
import { Container, inspect, paused, SHORT_ID_LENGTH } from "./container.ts";

/** Finds a running container. Later requests use its id, so they never reach another container of that name. */
export async function attach(daemon: Daemon, wanted: string, abortSignal: AbortSignal): Promise<Container> {
  const name = wanted.replace(/^\//, "");
  const info = await inspect(daemon, name, abortSignal);
  const container = info && new Container(daemon, info);
  // Reject a match on a short id prefix: for a missing "db", the daemon returns any container whose id starts with db.
  if (!container || (container.name !== name && name.length < SHORT_ID_LENGTH)) {
    const message = `Container ${show(name)} not found at ${daemon.url}. "docker ps" lists them.`;
    throw permanentFailure("not_found", message);
  }
  const { Running, Paused, Restarting, Status } = container.info.State;
  if (Paused) throw paused(container.name);
  if (Running && !Restarting) return container;
  const message = `The container ${show(container.name)} is not running (${Status}). Run: docker start ${container.name}`;
  throw failure("connect_failed", message, { reason: "stopped", retryable: Restarting });
}
