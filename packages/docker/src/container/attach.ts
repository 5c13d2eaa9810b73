import { failure, show } from "@execenv/core/adapter";
import { permanentFailure } from "@execenv/core/internal";
import type { Daemon } from "../daemon/daemon.ts";
import { askShell } from "../exec/ask-shell.ts";
import { DockerTransport } from "../transport.ts";
import { Container, inspect, paused, SHORT_ID_LENGTH } from "./container.ts";

const UNKNOWN_USER = /unable to find (user|group)|no matching entries in|uids and gids must be/i;

/**
 * Finds a running container. Later requests use its id, so that they never reach another container of the same name.
 */
export async function attach(daemon: Daemon, wanted: string, abortSignal: AbortSignal): Promise<Container> {
  const name = wanted.replace(/^\//, "");
  const info = await inspect(daemon, name, abortSignal);
  const container = info && new Container(daemon, info);
  // Reject a match on a short id prefix: for a missing "db", the daemon returns any container whose id starts with db.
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

/**
 * Opens the transport to an existing container, and checks that `user` exists there. Older daemons accept an exec for
 * an unknown user, and report the error only in its output. Any other failure is left for the engine to report.
 */
export async function openAttachedTransport(
  container: Container,
  user: string | undefined,
  abortSignal: AbortSignal,
): Promise<DockerTransport> {
  const transport = new DockerTransport(container, user);
  const first = await transport.preopenShell(abortSignal).catch(() => undefined);
  if (!first) return transport;
  const second = transport.preopenShell(abortSignal);
  const answer = await askShell(first, "echo ok\n", abortSignal);
  if (answer === "ok") return transport;
  if (UNKNOWN_USER.test(answer)) {
    const advice = 'Set "user" to a name that it knows, or to a uid.';
    throw permanentFailure(
      "refused",
      `Docker could not start a shell in the container ${show(container.name)}: ${answer}. ${advice}`,
    );
  }
  // The check has consumed some of the shell's output, which the engine needs in full. Give the engine new shells.
  for (const shell of [first, await second.catch(() => undefined)]) void shell?.close();
  return new DockerTransport(container, user);
}
