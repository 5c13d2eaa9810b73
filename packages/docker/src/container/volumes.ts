import { show } from "@execenv/core/adapter";
import { SANDBOX_LABEL } from "@execenv/posix/sandbox";
import type { ContainerInspectInfo } from "dockerode";
import type { Daemon } from "../daemon/daemon.ts";
import { explain } from "../errors.ts";
import { runToEnd } from "../exec/run.ts";
import { mountPoint } from "../mounts.ts";
import type { Container } from "./container.ts";
import { CREATOR_LABEL } from "./specification.ts";

/**
 * Whether the owner and mode at these paths are ours to change. They are not in a folder of the daemon's machine (a
 * bind mount, or a volume whose options may make it one), nor in a volume that holds somebody's files.
 */
export async function mayChange(
  daemon: Daemon,
  container: Container,
  { paths, owner }: { paths: readonly string[]; owner: string },
  abortSignal: AbortSignal,
): Promise<boolean> {
  const { info } = container;
  for (const { Type, Name = "", RW, Destination } of info.Mounts) {
    const holdsIt = paths.some((path) => `${path}/`.startsWith(`${mountPoint(Destination)}/`));
    if (!holdsIt || Type === "tmpfs") continue;
    if (Type !== "volume" || !RW) return false;
    const { Driver, Options, Labels } = await daemon
      .api(abortSignal)
      .getVolume(Name)
      .inspect()
      .catch((thrown: unknown) => Promise.reject(explain(`inspect the volume ${show(Name)}`, thrown)));
    if (Driver !== "local" || Object.keys(Options ?? {}).length > 0) return false;
    // A new volume need not be empty, since it starts with what the image has there.
    const isNew = isAnonymous(info, Name) || Labels?.[CREATOR_LABEL] === info.Config.Labels[SANDBOX_LABEL];
    if (!isNew && !(await isEmpty(container, Destination, owner, abortSignal))) return false;
  }
  return true;
}

/** Whether the daemon made this volume for this container. With `VolumesFrom`, any may be another's. */
export function isAnonymous({ HostConfig }: ContainerInspectInfo, volume: string): boolean {
  const { Mounts, Binds, VolumesFrom } = HostConfig;
  const named = [...(Mounts ?? []).map(({ Source }) => Source), ...(Binds ?? []).map((bind) => bind.split(":")[0])];
  return !named.includes(volume) && !(VolumesFrom as string[] | null)?.length;
}

async function isEmpty(container: Container, folder: string, user: string, abortSignal: AbortSignal): Promise<boolean> {
  // With inode numbers, a name that is all spaces shows too.
  const { exitCode, output } = await runToEnd(
    await container.exec(["ls", "-Ai", folder], user, abortSignal),
    abortSignal,
  );
  return exitCode === 0 && output === "";
}
