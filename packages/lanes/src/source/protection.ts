import { posix } from "node:path";
import type { Policy } from "@execenv/guard";
import type { BindMount } from "../adapters/lane-type.ts";
import { namesBelow, realLocation } from "./local-paths.ts";

/**
 * The mounts that keep a sandbox from changing `files` through `mount`. Each file is mounted over itself, read-only.
 * The folders on the way to it are mounted over themselves too, since a mount point cannot be renamed.
 *
 * @param mountPoints Where the sandbox has mounts. One that lies inside `mount` hides what is below it.
 */
export function protectiveMounts(
  mount: BindMount,
  files: readonly string[],
  mountPoints: readonly string[],
): BindMount[] {
  const source = realLocation(mount.source);
  return files.flatMap((file) => {
    const names = namesBelow(source, file) ?? [];
    const steps = names.map((_, index) => ({
      source: posix.join(source, ...names.slice(0, index + 1)),
      target: posix.resolve("/", mount.target, ...names.slice(0, index + 1)),
      readOnly: index === names.length - 1,
    }));
    const hiddenFrom = steps.findIndex(({ target }) => mountPoints.includes(target));
    return hiddenFrom === -1 ? steps : steps.slice(0, hiddenFrom);
  });
}

/** A policy under which file calls cannot change `files` either. */
export function withReadOnlyFiles(policy: Policy, files: readonly string[]): Policy {
  if (policy.readOnly === true || files.length === 0) return policy;
  const rules = files.map((path) => path.replace(/[*?[{(\\]/g, "\\$&"));
  return { ...policy, readOnly: [...(policy.readOnly || []), ...rules] };
}
