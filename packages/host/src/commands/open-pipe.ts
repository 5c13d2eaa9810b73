import { constants, openSync } from "node:fs";
import { open } from "node:fs/promises";
import { Socket } from "node:net";
import { isMainThread } from "node:worker_threads";

/** Opens one end of a pipe by name. The socket is the only owner of its descriptor. */
export async function openPipe(path: string, readable: boolean): Promise<Socket> {
  const flags = (readable ? constants.O_RDONLY : constants.O_WRONLY) | constants.O_NONBLOCK;
  const fd = isMainThread ? openSync(path, flags) : await openUntracked(path, flags);
  // A pipe that fails also closes, and that is what its users wait for.
  return new Socket({ fd, readable, writable: !readable }).on("error", () => {});
}

/**
 * When a worker thread exits, Node closes each number that `fs.open` gave it and `fs.close` did not take back. A socket
 * closes its descriptor without `fs.close`, so by then that number would be another thread's file.
 *
 * A FileHandle is not on that list, but only a private method makes it give up its descriptor. In a runtime without
 * that method this fails, and the launcher pool starts the command without a keeper.
 */
async function openUntracked(path: string, flags: number): Promise<number> {
  const file = await open(path, flags);
  const { fd } = file;
  const owner = Object.getOwnPropertySymbols(file)
    .map((key) => Reflect.get(file, key) as { releaseFD?: () => void } | null | undefined)
    .find((value) => typeof value?.releaseFD === "function");
  if (!owner?.releaseFD) {
    await file.close();
    throw new Error("this runtime cannot hand a descriptor to a socket in a worker thread");
  }
  owner.releaseFD();
  return fd;
}
