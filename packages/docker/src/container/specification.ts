import { isRecord } from "@execenv/core/adapter";
import type { LeaseTerms } from "@execenv/posix";
import {
  CACHE_LABEL,
  CAPABILITIES,
  type CacheVolume,
  initArgv,
  newSandbox,
  toBytes,
  toCores,
  WORKSPACE,
} from "@execenv/posix/sandbox";
import type { ContainerCreateOptions, HostConfig } from "dockerode";
import { type DockerMount, mountPoint } from "../mounts.ts";
import type { DockerOptions } from "../options.ts";

/** On a named volume. The daemon sets labels only as it creates one, so this tells a new volume from one in use. */
export const CREATOR_LABEL: string = "execenv.created-by";
export const TEMP: string = "/tmp";

/** Processes and threads: room for a large parallel build, and a quarter of the pids that Linux has by default. */
const DEFAULT_MAX_PROCESSES = 8192;

/** One more entry in these must not silently take a safe default, or the `mounts` option, away. */
const JOINED_LISTS = new Set(["CapAdd", "CapDrop", "Mounts", "SecurityOpt"]);

export type Specification = ContainerCreateOptions & { Labels: Record<string, string> };

/** The request that creates an env's container. The `env` option is not in it, since anyone who can inspect would see it. */
export function specify(image: string, options: DockerOptions, lease: LeaseTerms): Specification {
  const { user, network, resources = {}, mounts = [], createOptions = {} } = options;
  const theirs = createOptions as ContainerCreateOptions;
  const { name, labels } = newSandbox({ ...options.labels, ...theirs.Labels });
  const memory = resources.memory === undefined ? undefined : toBytes(resources.memory);
  const ours = {
    name,
    Image: image,
    // Podman ignores an empty entry point. One that is set also sets the image's command aside.
    Entrypoint: initArgv(lease),
    StopSignal: "SIGTERM",
    Healthcheck: { Test: ["NONE"] },
    WorkingDir: WORKSPACE,
    User: user?.toString(),
    HostConfig: {
      SecurityOpt: ["no-new-privileges"],
      CapDrop: ["ALL"],
      CapAdd: capabilitiesBeside(theirs.HostConfig?.CapDrop),
      NetworkMode: network,
      NanoCpus: resources.cpu === undefined ? undefined : Math.round(toCores(resources.cpu) * 1e9),
      Memory: memory,
      MemorySwap: memory,
      PidsLimit: resources.pids ?? DEFAULT_MAX_PROCESSES,
      ReadonlyRootfs: options.readOnlyRoot,
      Runtime: options.runtime,
      ...mountFields(mounts, options.cache, name),
    },
  };
  const merged = merge(ours, createOptions) as ContainerCreateOptions;
  return { ...(merged.HostConfig?.ReadonlyRootfs ? withWritableFolders(merged) : merged), Labels: labels };
}

/** Whether the options have said anything about the container's network. `Links` work only on a shared one. */
export function choosesNetwork({ HostConfig = {}, NetworkDisabled, NetworkingConfig }: Specification): boolean {
  const endpoints = Object.keys(NetworkingConfig?.EndpointsConfig ?? {});
  return (
    HostConfig.NetworkMode !== undefined || Boolean(NetworkDisabled || endpoints.length || HostConfig.Links?.length)
  );
}

function capabilitiesBeside(dropped: unknown): string[] {
  const names = [dropped].flat().map((name) => String(name).toUpperCase().replace(/^CAP_/, ""));
  return names.includes("ALL") ? [] : CAPABILITIES.filter((name) => !names.includes(name));
}

/** Before API 1.46, only `Tmpfs` can allow programs to run from a tmpfs. */
function mountFields(
  mounts: readonly DockerMount[],
  cache: CacheVolume | undefined,
  sandbox: string,
): { Mounts: object[]; Tmpfs: Record<string, string> } {
  const fields = { Mounts: [] as object[], Tmpfs: {} as Record<string, string> };
  for (const mount of mounts) {
    const point = mountPoint(mount.target);
    if (mount.type === "tmpfs") {
      const size = mount.size === undefined ? "" : `,size=${toBytes(mount.size)}`;
      fields.Tmpfs[point] = `${mount.noexec ? "noexec" : "exec"}${size}`;
    } else {
      const { type, source, readOnly } = mount;
      const VolumeOptions = type === "volume" && source ? { Labels: { [CREATOR_LABEL]: sandbox } } : undefined;
      fields.Mounts.push({ Type: type, Source: source, Target: point, ReadOnly: readOnly, VolumeOptions });
    }
  }
  if (cache) {
    const VolumeOptions = { Labels: { [CREATOR_LABEL]: sandbox, [CACHE_LABEL]: cache.name } };
    fields.Mounts.push({ Type: "volume", Source: cache.name, Target: cache.path, VolumeOptions });
  }
  return fields;
}

/** Each is a volume, which starts with what the image has there and uses no memory. */
function withWritableFolders(specification: ContainerCreateOptions): ContainerCreateOptions {
  const taken = mountPoints(specification.HostConfig ?? {});
  const volumes = [WORKSPACE, TEMP].filter((folder) => !taken.includes(folder)).map((folder) => [folder, {}]);
  return merge(specification, { Volumes: Object.fromEntries(volumes) }) as ContainerCreateOptions;
}

function mountPoints({ Mounts, Binds, Tmpfs }: HostConfig): string[] {
  const bound = (Binds ?? []).map((bind) => bind.split(":").findLast((part) => part.startsWith("/")) ?? "");
  return [...(Mounts ?? []).map(({ Target }) => Target), ...bound, ...Object.keys(Tmpfs ?? {})].map(mountPoint);
}

function merge(ours: unknown, theirs: unknown, name: string = ""): unknown {
  if (theirs === undefined) return ours;
  if (Array.isArray(ours) && Array.isArray(theirs) && JOINED_LISTS.has(name))
    return [...new Set([ours, theirs].flat())];
  if (!isRecord(ours) || !isRecord(theirs)) return theirs;
  const keys = Object.keys({ ...ours, ...theirs });
  return Object.fromEntries(keys.map((key) => [key, merge(ours[key], theirs[key], key)]));
}
