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

/** Labels a named volume with the sandbox that created it. The daemon sets a volume's labels only on creation. */
export const CREATOR_LABEL: string = "execenv.created-by";
export const TEMP: string = "/tmp";

/** Processes and threads. Enough for a large parallel build, and a quarter of Linux's default number of pids. */
const DEFAULT_MAX_PROCESSES = 8192;

/** Lists that `createOptions` appends to. Replacing them would drop a secure default or the `mounts` option. */
const CONCATENATED_LISTS = new Set(["CapAdd", "CapDrop", "Mounts", "SecurityOpt"]);

export type CreateRequest = ContainerCreateOptions & { Labels: Record<string, string> };

/** Builds the create request. It leaves out the `env` option, whose values `docker inspect` would reveal. */
export function buildCreateRequest(image: string, options: DockerOptions, lease: LeaseTerms): CreateRequest {
  const { user, network, resources = {}, mounts = [], createOptions = {} } = options;
  const overrides = createOptions as ContainerCreateOptions;
  const { name, labels } = newSandbox({ ...options.labels, ...overrides.Labels });
  const memory = resources.memory === undefined ? undefined : toBytes(resources.memory);
  const defaults = {
    name,
    Image: image,
    // Setting the entry point also discards the image's command. An empty one would not do, since Podman ignores it.
    Entrypoint: initArgv(lease),
    StopSignal: "SIGTERM",
    Healthcheck: { Test: ["NONE"] },
    WorkingDir: WORKSPACE,
    User: user?.toString(),
    HostConfig: {
      SecurityOpt: ["no-new-privileges"],
      CapDrop: ["ALL"],
      CapAdd: capabilitiesExcept(overrides.HostConfig?.CapDrop),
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
  const merged = merge(defaults, createOptions) as ContainerCreateOptions;
  return { ...(merged.HostConfig?.ReadonlyRootfs ? withWritableFolders(merged) : merged), Labels: labels };
}

/** Whether the user's options configure the container's network. `Links` count, since they need a shared network. */
export function specifiesNetwork({ HostConfig = {}, NetworkDisabled, NetworkingConfig }: CreateRequest): boolean {
  const endpoints = Object.keys(NetworkingConfig?.EndpointsConfig ?? {});
  return (
    HostConfig.NetworkMode !== undefined || Boolean(NetworkDisabled || endpoints.length || HostConfig.Links?.length)
  );
}

function capabilitiesExcept(dropped: unknown): string[] {
  const names = [dropped].flat().map((name) => String(name).toUpperCase().replace(/^CAP_/, ""));
  return names.includes("ALL") ? [] : CAPABILITIES.filter((name) => !names.includes(name));
}

/** tmpfs mounts go in `Tmpfs` and not in `Mounts`, because before API 1.46 only `Tmpfs` accepts the option `exec`. */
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

/** Mounts volumes at /workspace and /tmp, for a read-only root. A tmpfs would hide the image's files and use RAM. */
function withWritableFolders(createRequest: ContainerCreateOptions): ContainerCreateOptions {
  const taken = mountPoints(createRequest.HostConfig ?? {});
  const volumes = [WORKSPACE, TEMP].filter((folder) => !taken.includes(folder)).map((folder) => [folder, {}]);
  return merge(createRequest, { Volumes: Object.fromEntries(volumes) }) as ContainerCreateOptions;
}

function mountPoints({ Mounts, Binds, Tmpfs }: HostConfig): string[] {
  const bound = (Binds ?? []).map((bind) => bind.split(":").findLast((part) => part.startsWith("/")) ?? "");
  return [...(Mounts ?? []).map(({ Target }) => Target), ...bound, ...Object.keys(Tmpfs ?? {})].map(mountPoint);
}

function merge(defaults: unknown, overrides: unknown, name: string = ""): unknown {
  if (overrides === undefined) return defaults;
  if (Array.isArray(defaults) && Array.isArray(overrides) && CONCATENATED_LISTS.has(name))
    return [...new Set([defaults, overrides].flat())];
  if (!isRecord(defaults) || !isRecord(overrides)) return overrides;
  const keys = Object.keys({ ...defaults, ...overrides });
  return Object.fromEntries(keys.map((key) => [key, merge(defaults[key], overrides[key], key)]));
}
