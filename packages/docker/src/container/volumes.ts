import { show } from "@execenv/core/adapter";
import { SANDBOX_LABEL } from "@execenv/posix/sandbox";
import type { ContainerInspectInfo } from "dockerode";
import { mountPoint } from "../mounts.ts";
import type { Container } from "./container.ts";
import { CREATOR_LABEL } from "./create-request.ts";

/**
 * Whether the env may change the owner and mode of these paths. It may not if they are in a folder of the daemon's
 * machine (a bind mount, or a volume with a driver or options), or in an existing volume that contains files.
 */
export async function mayChangePermissions(
  container: Container,
  { paths, owner }: { paths: readonly string[]; owner: string },
  abortSignal: AbortSignal,
): Promise<boolean> {
  const { daemon, info } = container;
  for (const { Type, Name = "", RW, Destination } of info.Mounts) {
    const containsPath = paths.some((path) => `${path}/`.startsWith(`${mountPoint(Destination)}/`));
    if (!containsPath || Type === "tmpfs") continue;
    if (Type !== "volume" || !RW) return false;
    const action = `inspect the volume ${show(Name)}`;
    const { Driver, Options, Labels } = await daemon.call(action, abortSignal, (api) => api.getVolume(Name).inspect());
    if (Driver !== "local" || Object.keys(Options ?? {}).length > 0) return false;
    // A new volume may be changed even if it has files, since those were copied from the image.
    const isNew = isAnonymous(info, Name) || Labels?.[CREATOR_LABEL] === info.Config.Labels[SANDBOX_LABEL];
    if (!isNew && !(await isEmpty(container, Destination, owner, abortSignal))) return false;
  }
  return true;
}

/** Whether the volume was created for this container alone. With `VolumesFrom`, any volume may be shared. */
export function isAnonymous({ HostConfig }: ContainerInspectInfo, volume: string): boolean {
  const { Mounts, Binds, VolumesFrom } = HostConfig;
  const named = [...(Mounts ?? []).map(({ Source }) => Source), ...(Binds ?? []).map((bind) => bind.split(":")[0])];
  return !named.includes(volume) && !(VolumesFrom as string[] | null)?.length;
}

async function isEmpty(container: Container, folder: string, user: string, abortSignal: AbortSignal): Promise<boolean> {
  // -i prints inode numbers, so that a name of only spaces is not trimmed from the output.
  const { exitCode, output } = await container.run(["ls", "-Ai", folder], user, abortSignal);
  return exitCode === 0 && output === "";
}
