import { failure, messageOf, show } from "@execenv/core/adapter";
import type { Daemon } from "../daemon/daemon.ts";
import { explain, hasStatus, Refusal } from "../errors.ts";
import type { DockerOptions } from "../options.ts";
import { shellWord } from "../shell-word.ts";
import { REQUEST_LIMIT_MS, SHORT_ID_LENGTH } from "./container.ts";

/** Short enough for the warning to come before `destroy` stops waiting. */
const SILENCE_LIMIT_MS = 2000;

/** A container of our own. One whose creation was never confirmed has no id, and is found by its label. */
interface Removable {
  name: string | undefined;
  id: string | undefined;
  label?: string;
  find?: () => Promise<string | undefined>;
  /** A container that another env has resumed is left to that env. */
  isTakenOver?: () => Promise<boolean>;
}

/** Its anonymous volumes go with it. Named ones stay. A failure says how to finish the job by hand. */
export async function removeContainer(daemon: Daemon, options: DockerOptions, container: Removable): Promise<void> {
  try {
    await daemon.whileAnswering(remove(daemon, container), SILENCE_LIMIT_MS);
  } catch (cause) {
    const left = `The container ${show(container.name)} may be left. Run: ${commandFor(daemon, options, container)}`;
    throw failure("connect_failed", `${messageOf(cause).replace(/\.?$/, ".")} ${left}`, { cause });
  }
}

async function remove(daemon: Daemon, { id: known, find, isTakenOver }: Removable): Promise<void> {
  const id = known ?? (await find?.());
  if (id === undefined || (await isTakenOver?.())) return;
  const container = daemon.api(AbortSignal.timeout(REQUEST_LIMIT_MS)).getContainer(id);
  const ask = (): Promise<unknown> => container.remove({ force: true, v: true });
  try {
    // No later call will reconnect for it, and asking twice does no harm.
    await ask().catch((thrown: unknown) => (thrown instanceof Refusal ? Promise.reject(thrown) : ask()));
  } catch (thrown) {
    const isGoing = hasStatus(thrown, 404) || (hasStatus(thrown, 409) && /in progress/.test(thrown.message));
    if (!isGoing) throw explain("remove it", thrown);
  }
}

function commandFor(daemon: Daemon, { dockerHost, context }: DockerOptions, { id, label }: Removable): string {
  const choice = context ? ["--context", context] : dockerHost ? ["--host", daemon.url] : [];
  const docker = ["docker", ...choice].map(shellWord).join(" ");
  const which = id?.slice(0, SHORT_ID_LENGTH) ?? `$(${docker} ps --all --quiet --filter label=${label})`;
  return `${docker} rm --force --volumes ${which}`;
}
