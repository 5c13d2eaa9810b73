import { posix } from "node:path";
import type { BindMount, ProtectedFiles } from "@execenv/core/internal";
import type { Policy } from "@execenv/guard";
import { namesBelow, realLocation } from "./local-paths.ts";

/** `files` are real paths. */
export function protectedFiles(files: readonly string[]): ProtectedFiles {
  return {
    includes: (path) => files.includes(realLocation(path)),
    mountsFor: (mount, mountPoints) => protectiveMounts(mount, files, mountPoints),
  };
}

/**
 * The mounts that keep a sandbox from changing `files` through `mount`. Each file is mounted over itself, read-only.
 * Its parent folders inside `mount` are mounted over themselves too, since a mount point cannot be renamed.
 *
 * @param mountPoints The targets of the sandbox's mounts. A mount inside `mount` hides the files below it, so those need no protection.
 */
function protectiveMounts(mount: BindMount, files: readonly string[], mountPoints: readonly string[]): BindMount[] {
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

/** The policy, with `files` added to `readOnly`. */
export function withReadOnlyFiles(policy: Policy, files: readonly string[]): Policy {
  if (policy.readOnly === true || files.length === 0) return policy;
  const rules = files.map((path) => path.replace(/[*?[{(\\]/g, "\\$&"));
  return { ...policy, readOnly: [...(policy.readOnly || []), ...rules] };
}
