import { readFileSync } from "node:fs";
import { join } from "node:path";
import type { Disk } from "./disk.ts";

export interface User {
  name: string;
  uid: number;
  gid: number;
  groups: number[];
  home: string;
}

function table(disk: Disk, file: "passwd" | "group"): string[][] {
  const lines = readFileSync(disk.target(`/etc/${file}`), "utf8").split("\n");
  return lines.filter(Boolean).map((line) => line.split(":"));
}

export function findUser(disk: Disk, name: string): User | undefined {
  const row = table(disk, "passwd").find(([candidate]) => candidate === name);
  if (row === undefined) return undefined;
  const groups = table(disk, "group").filter((group) => group[3]?.split(",").includes(name));
  const [uid, gid] = [Number(row[2]), Number(row[3])];
  return { name, uid, gid, groups: groups.map((group) => Number(group[2])), home: row[5] ?? "/" };
}

/** Returns a function that gives the name of a user or group id, or the number if it has no name. */
export function nameLookup(disk: Disk, file: "passwd" | "group"): (id: number) => string {
  const rows = table(disk, file);
  return (id) => rows.find((row) => row[2] === String(id))?.[0] ?? String(id);
}

/** Both `~` and a relative path start from the user's home. Gives `undefined` for `~name`. */
export function expandPath(path: string, { home }: User): string | undefined {
  if (path.startsWith("/")) return path;
  if (/^~[^/\\]/.test(path)) return undefined;
  return join(home, path.replace(/^~/, "")).replace(/(?<=.)\/$/, "");
}

export const OTHERS_HOME = "cannot expand user-specific home dir";
