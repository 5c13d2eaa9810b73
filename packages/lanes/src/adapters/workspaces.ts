import { posix } from "node:path";
import { WORKSPACE } from "@execenv/posix/sandbox";

/** The entries of what may be a list of objects. The adapter has refused other shapes by the time that this matters. */
export function entriesOf(list: unknown): Record<string, unknown>[] {
  return Array.isArray(list) ? list.map((entry) => Object(entry) as Record<string, unknown>) : [];
}

/** Whether a mount holds a container's `cwd` or lies in it, so that the files there may be somebody else's. */
export function touchesCwd(mountPoints: readonly unknown[], cwd: unknown = WORKSPACE): boolean {
  const folder = (path: unknown): string => posix.join(posix.resolve(WORKSPACE, String(path)), "/");
  const [own, isUnknown] = [folder(cwd), String(cwd).startsWith("~")];
  return mountPoints.map(folder).some((point) => isUnknown || point.startsWith(own) || own.startsWith(point));
}
