import { failure, show } from "@execenv/core/adapter";
import { permanentFailure } from "@execenv/core/internal";
import type { Daemon } from "../daemon/daemon.ts";
import { ask } from "../exec/ask.ts";
import { DockerTransport } from "../transport.ts";
import { Container, inspect, paused, SHORT_ID_LENGTH } from "./container.ts";

const UNKNOWN_USER = /unable to find (user|group)|no matching entries in|uids and gids must be/i;

/** Finds a running container. From here on it is known by its id, so another that takes its name is not mistaken for it. */
export async function attach(daemon: Daemon, wanted: string, abortSignal: AbortSignal): Promise<Container> {
  const name = wanted.replace(/^\//, "");
  const info = await inspect(daemon, name, abortSignal);
  const container = info && new Container(daemon, info);
  // For a missing "db", the daemon offers any container whose id starts with those two digits.
  if (!container || (container.name !== name && name.length < SHORT_ID_LENGTH)) {
    throw permanentFailure(
      "not_found",
      `There is no container ${show(name)} at ${daemon.url}. "docker ps" lists them.`,
    );
  }
  const { Running, Paused, Restarting, Status } = container.info.State;
  if (Paused) throw paused(container.name);
  if (Running && !Restarting) return container;
  const message = `The container ${show(container.name)} is not running (${Status}). Run: docker start ${container.name}`;
  throw failure("connect_failed", message, { reason: "stopped", retryable: Restarting });
}

/** Older daemons take an exec for an unknown user, and complain only in its output. The engine explains all else. */
export async function enter(
  container: Container,
  user: string | undefined,
  abortSignal: AbortSignal,
): Promise<DockerTransport> {
  const transport = new DockerTransport(container, user);
  const first = await transport.openAhead(abortSignal).catch(() => undefined);
  if (!first) return transport;
  const second = transport.openAhead(abortSignal);
  const answer = await ask(first, "echo ok\n", abortSignal);
  if (answer === "ok") return transport;
  if (UNKNOWN_USER.test(answer)) {
    const advice = 'Set "user" to a name that it knows, or to a uid.';
    throw permanentFailure(
      "refused",
      `Docker could not start a shell in the container ${show(container.name)}: ${answer}. ${advice}`,
    );
  }
  // The engine must hear a shell's words from the start.
  for (const shell of [first, await second.catch(() => undefined)]) void shell?.close();
  return new DockerTransport(container, user);
}
