import { chownSync, lstatSync, mkdirSync, readlinkSync, type Stats, statSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { getSystemErrorMap } from "node:util";
import { errorCode } from "@execenv/core/adapter";
import { systemError } from "../guest.ts";

const LINK_LIMIT = 40;

/** A sandbox's files, as root sees them there. They are in memory, so synchronous calls are fast enough. */
export class Disk {
  readonly #root: string;

  constructor(root: string) {
    this.#root = root;
  }

  /** Resolves symbolic links within the sandbox. The kernel would resolve an absolute one from the server's root. */
  realPath(path: string): string {
    const left = path.split("/");
    let real = "/";
    let links = 0;
    for (let name = left.shift(); name !== undefined; name = left.shift()) {
      const next = join(real, name);
      const stats = lstatSync(this.#root + next, { throwIfNoEntry: left.length > 0 });
      if (stats?.isSymbolicLink()) {
        if (++links > LINK_LIMIT) throw systemError("ELOOP");
        const target = readlinkSync(this.#root + next);
        if (target.startsWith("/")) real = "/";
        left.unshift(...target.split("/"));
      } else {
        if (left.length > 0 && !stats?.isDirectory()) throw systemError("ENOTDIR");
        real = next;
      }
    }
    return real;
  }

  /** Converts a sandbox path to the server's path of the same file, following a final symbolic link. */
  target(path: string): string {
    return this.#root + this.realPath(path);
  }

  /** Converts a sandbox path to the server's path of the same entry, without following a final symbolic link. */
  entry(path: string): string {
    return this.#root + join(this.realPath(`${dirname(path)}/`), basename(path));
  }

  /** Follows links. Gives `undefined` only for a path that does not exist. */
  stat(path: string): Stats | undefined {
    try {
      return statSync(this.target(path));
    } catch (error) {
      if (errorCode(error) === "ENOENT") return undefined;
      throw error;
    }
  }

  makeFolders(path: string, { uid, gid }: { uid: number; gid: number }): void {
    if (path !== dirname(path)) this.makeFolders(dirname(path), { uid, gid });
    const stats = this.stat(path);
    if (stats?.isDirectory()) return;
    if (stats !== undefined) throw new Error(`path is a file: ${path}`);
    mkdirSync(this.entry(path), 0o755);
    chownSync(this.entry(path), uid, gid);
  }
}

/** Describes an error without revealing the server's own paths. */
export function reasonOf(error: unknown): string {
  const known = [...getSystemErrorMap().values()].find(([name]) => name === errorCode(error));
  return known?.[1] ?? (error as Error).message;
}
