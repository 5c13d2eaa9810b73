import { show } from "@execenv/core/adapter";
import type { Daemon } from "../daemon/daemon.ts";
import { failure, lasting } from "../errors.ts";
import { Container, inspect, paused } from "./container.ts";

const SHORT_ID_LENGTH = 12;

/** Finds a running container. From here on it is known by its id, so another that takes its name is not mistaken for it. */
export async function attach(daemon: Daemon, wanted: string, abortSignal: AbortSignal): Promise<Container> {
  const name = wanted.replace(/^\//, "");
  const info = await inspect(daemon, name, abortSignal);
  const container = info && new Container(daemon, info);
  // For a missing "db", the daemon offers any container whose id starts with those two digits.
  if (!container || (container.name !== name && name.length < SHORT_ID_LENGTH)) {
    throw lasting("not_found", `There is no container ${show(name)} at ${daemon.url}. "docker ps" lists them.`);
  }
  const { Running, Paused, Restarting, Status } = container.info.State;
  if (Paused) throw paused(container.name);
  if (Running && !Restarting) return container;
  const message = `The container ${show(container.name)} is not running (${Status}). Run: docker start ${container.name}`;
  throw failure("connect_failed", message, { reason: "stopped", retryable: Restarting });
}
