import { checkOptions, type Fleet, type SandboxInfo, Slots, show } from "@execenv/core/adapter";
import { CACHE_LABEL, judgeOwner, OUR_LABELS, SANDBOX_LABEL } from "@execenv/posix/sandbox";
import type { ContainerInspectInfo } from "dockerode";
import { inspect } from "./container/container.ts";
import { isStillCreators } from "./container/marks.ts";
import { removeContainer } from "./container/removal.ts";
import { describeClient } from "./daemon/client-files.ts";
import { Daemon } from "./daemon/daemon.ts";
import { findDaemon } from "./daemon/discovery.ts";
import { explain, hasStatus } from "./errors.ts";
import { type DockerOptions, dockerOptionRules } from "./options.ts";

type Signal = AbortSignal | undefined;

const INSPECTIONS_AT_ONCE = 8;
const OUR_FILTER = Object.entries(OUR_LABELS).map(([name, value]) => `${name}=${value}`);

/**
 * The containers and cache volumes of execenv on the daemon that these options lead to.
 *
 * @internal
 */
export async function openFleet(options: DockerOptions, abortSignal?: AbortSignal): Promise<Fleet> {
  checkOptions("openFleet", options, dockerOptionRules);
  const daemon = new Daemon(await findDaemon(options, describeClient()), options.keepAliveMs);
  await daemon.greet(abortSignal).catch((thrown: unknown) => {
    daemon.close();
    throw thrown;
  });
  return {
    list: (signal) => list(daemon, signal),
    async removeAbandoned({ id, name }, signal) {
      if ((await describe(daemon, id, signal))?.state !== "abandoned") return false;
      await removeContainer(daemon, options, { id, name });
      return true;
    },
    removeCache: (name, signal) => removeCache(daemon, options, name, signal),
    close: () => daemon.close(),
  };
}

async function list(daemon: Daemon, abortSignal: Signal): Promise<SandboxInfo[]> {
  const slots = new Slots(INSPECTIONS_AT_ONCE);
  const ids = await idsOf(daemon, { label: [SANDBOX_LABEL, ...OUR_FILTER] }, abortSignal);
  const found = await Promise.all(ids.map((id) => slots.run(() => describe(daemon, id, abortSignal))));
  return found.filter((sandbox) => sandbox !== undefined);
}

async function idsOf(daemon: Daemon, filters: Record<string, string[]>, abortSignal: Signal): Promise<string[]> {
  try {
    return (await daemon.api(abortSignal).listContainers({ all: true, filters })).map(({ Id }) => Id);
  } catch (thrown) {
    throw explain("list containers", thrown);
  }
}

/** `undefined` if it is gone, or not ours. */
async function describe(daemon: Daemon, id: string, abortSignal: Signal): Promise<SandboxInfo | undefined> {
  const info = await inspect(daemon, id, abortSignal);
  if (!info || info.State.Status === "removing" || !(await isOurs(daemon, info, abortSignal))) return undefined;
  const { State, Created, Config } = info;
  const facts = { id, name: info.Name.slice(1), createdAt: new Date(Created).toISOString(), labels: Config.Labels };
  if (State.Paused) return { ...facts, state: "suspended" };
  const sinceMs = Math.max(Date.parse(Created), Date.parse(State.FinishedAt));
  const verdict = await judgeOwner({
    labels: Config.Labels,
    stopped: State.Running ? undefined : { sinceMs, exitCode: State.ExitCode },
    // The marks go when a container stops. One that has never started was never resumed.
    isStillCreators: () => (State.Running ? isStillCreators(daemon, info, abortSignal) : State.Status === "created"),
  });
  return { ...facts, ...verdict };
}

/** An image that was committed from a container of ours hands our labels on to anybody's containers. */
async function isOurs(daemon: Daemon, { Name, Image, Config }: ContainerInspectInfo, signal: Signal): Promise<boolean> {
  const sandbox = Config.Labels?.[SANDBOX_LABEL];
  if (!sandbox) return false;
  if (Name === `/${sandbox}`) return true;
  const image = await daemon
    .api(signal)
    .getImage(Image)
    .inspect()
    .catch((thrown: unknown) => {
      if (!hasStatus(thrown, 404)) throw explain("inspect an image", thrown);
    });
  return image !== undefined && image.Config?.Labels?.[SANDBOX_LABEL] !== sandbox;
}

async function removeCache(daemon: Daemon, options: DockerOptions, name: string, abortSignal: Signal): Promise<void> {
  const volume = daemon.api(abortSignal).getVolume(name);
  try {
    if ((await volume.inspect()).Labels?.[CACHE_LABEL] !== name) return;
    // Even a stopped container holds on to its volumes.
    for (const id of await idsOf(daemon, { volume: [name] }, abortSignal)) {
      const user = await describe(daemon, id, abortSignal);
      if (user?.state === "abandoned") await removeContainer(daemon, options, user);
    }
    await volume.remove();
  } catch (thrown) {
    if (!hasStatus(thrown, 404)) throw explain(`remove the cache volume ${show(name)}`, thrown);
  }
}
