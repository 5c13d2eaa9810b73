import { failure, messageOf, show } from "@execenv/core/adapter";
import { asSentence, quoteIfNeeded } from "@execenv/core/internal";
import { type Daemon, REQUEST_TIMEOUT_MS } from "../daemon/daemon.ts";
import { HttpError, hasStatus, requestFailure } from "../errors.ts";
import type { DockerOptions } from "../options.ts";
import { SHORT_ID_LENGTH } from "./container.ts";

/** Short, so that the warning about an unresponsive daemon is logged before `destroy` times out. */
const PING_TIMEOUT_MS = 2000;

/** A container to remove. If its creation was never confirmed it has no `id`, and `find` looks for its `label`. */
interface Removable {
  name: string | undefined;
  id: string | undefined;
  label?: string;
  find?: () => Promise<string | undefined>;
  /** If this resolves to true, another env has resumed the container, and it is not removed. */
  isTakenOver?: () => Promise<boolean>;
}

/** Removes a container and its anonymous volumes. The error of a failed removal includes the command to run by hand. */
export async function removeContainer(daemon: Daemon, options: DockerOptions, container: Removable): Promise<void> {
  try {
    await daemon.awaitWhileResponsive(remove(daemon, container), PING_TIMEOUT_MS);
  } catch (cause) {
    const left = `The container ${show(container.name)} may be left. Run: ${manualRemoveCommand(daemon, options, container)}`;
    throw failure("connect_failed", `${asSentence(messageOf(cause))} ${left}`, { cause });
  }
}

async function remove(daemon: Daemon, { id: knownId, find, isTakenOver }: Removable): Promise<void> {
  const id = knownId ?? (await find?.());
  if (id === undefined || (await isTakenOver?.())) return;
  const container = daemon.api(AbortSignal.timeout(REQUEST_TIMEOUT_MS)).getContainer(id);
  const send = (): Promise<unknown> => container.remove({ force: true, v: true });
  try {
    // Retry once after a connection error: this is the env's last request, and it is idempotent.
    await send().catch((thrown: unknown) => (thrown instanceof HttpError ? Promise.reject(thrown) : send()));
  } catch (thrown) {
    const isAlreadyRemoved = hasStatus(thrown, 404) || (hasStatus(thrown, 409) && /in progress/.test(thrown.message));
    if (!isAlreadyRemoved) throw requestFailure("remove it", thrown);
  }
}

function manualRemoveCommand(daemon: Daemon, { dockerHost, context }: DockerOptions, { id, label }: Removable): string {
  const choice = context ? ["--context", context] : dockerHost ? ["--host", daemon.url] : [];
  const docker = ["docker", ...choice].map(quoteIfNeeded).join(" ");
  const which = id?.slice(0, SHORT_ID_LENGTH) ?? `$(${docker} ps --all --quiet --filter label=${label})`;
  return `${docker} rm --force --volumes ${which}`;
}
