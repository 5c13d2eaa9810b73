// oxlint-disable-next-line no-restricted-imports -- These are paths in a Linux container, and `..` must be folded.
import { posix } from "node:path";
import { WORKSPACE } from "./layout.ts";

/** The entries of an unchecked option that should be a list of objects. Any other value has none. */
export function entriesOf(list: unknown): Record<string, unknown>[] {
  return Array.isArray(list) ? list.map((entry) => Object(entry) as Record<string, unknown>) : [];
}

/** Whether a mount contains a container's `cwd`, or is inside it. The files in `cwd` may then belong to somebody else. */
export function overlapsCwd(mountPoints: readonly unknown[], cwd: unknown = WORKSPACE): boolean {
  const withSlash = (path: unknown): string => posix.join(posix.resolve(WORKSPACE, String(path)), "/");
  // The container's home is not known here, so any mount may overlap a cwd below it.
  const [folder, isBelowHome] = [withSlash(cwd), String(cwd).startsWith("~")];
  return mountPoints
    .map(withSlash)
    .some((point) => isBelowHome || point.startsWith(folder) || folder.startsWith(point));
}
