import { isAbsolute, posix } from "node:path";
import type { Options } from "../config/options.ts";
import { realLocation } from "../source/local-paths.ts";
import { protectiveMounts } from "../source/protection.ts";
import type { BindMount } from "./lane-type.ts";
import { entriesOf } from "./workspaces.ts";

/** A mount of any type. The options have not been checked yet, so each field may be anything. */
export interface AnyMount {
  source: unknown;
  target: unknown;
  readOnly: boolean;
}

/** Every mount of a new container, from `mounts`, `cache` and `createOptions`. */
export function mountsOf({ mounts, cache, createOptions }: Options): AnyMount[] {
  const { Mounts, Binds, Tmpfs } = Object(Object(createOptions).HostConfig) as Options;
  return [
    ...entriesOf(mounts).map(({ source, target, readOnly }) => ({ source, target, readOnly: readOnly === true })),
    ...entriesOf(Mounts).map(({ Source, Target, ReadOnly }) => ({
      source: Source,
      target: Target,
      readOnly: ReadOnly === true,
    })),
    ...(Array.isArray(Binds) ? Binds : []).map((bind) => {
      const [source, target, flags = ""] = String(bind).split(":");
      return { source, target, readOnly: flags.split(",").includes("ro") };
    }),
    ...Object.keys(Object(Tmpfs) as object).map((target) => ({ source: undefined, target, readOnly: false })),
    ...entriesOf(cache && [cache]).map(({ name, path }) => ({ source: name, target: path, readOnly: false })),
  ];
}

/** Whether the container has mounts that the options do not show: it exists already, or takes another's. */
export function hasUnknownMounts({ container, createOptions }: Options): boolean {
  return container !== undefined || entriesOf(Object(Object(createOptions).HostConfig).VolumesFrom).length > 0;
}

/** A bind mount's source is an absolute path, and a volume's is a name. */
export function bindMounts(options: Options): BindMount[] {
  return mountsOf(options).filter(
    (mount): mount is BindMount =>
      typeof mount.source === "string" && isAbsolute(mount.source) && typeof mount.target === "string",
  );
}

/** The options, with more mounts so that the container cannot change `files`. */
export function withReadOnlyMounts(options: Options, files: readonly string[]): Options {
  const { mounts = [] } = options;
  const writable = bindMounts(options).filter(({ readOnly }) => !readOnly);
  if (writable.length === 0 || !Array.isArray(mounts)) return options;
  const mountPoints = mountsOf(options).map(({ target }) => posix.resolve("/", String(target)));
  const needed = writable.flatMap((mount) => protectiveMounts(mount, files, mountPoints));
  const added = new Map(needed.map((mount) => [mount.target, { type: "bind", ...mount }]));
  const own = entriesOf(mounts).map((mount, index): unknown =>
    mount.type === "bind" && files.includes(realLocation(String(mount.source)))
      ? { ...mount, readOnly: true }
      : mounts[index],
  );
  return { ...options, mounts: [...own, ...added.values()] };
}
