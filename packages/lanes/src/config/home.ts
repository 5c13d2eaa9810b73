import { homedir } from "node:os";

/** A local path, with this user's home in place of a leading `~`. */
export function expandHome(path: string): string {
  return path.replace(/^~(?=\/|$)/, () => homedir());
}
