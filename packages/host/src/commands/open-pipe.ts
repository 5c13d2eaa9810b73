import { constants, openSync } from "node:fs";
import { open } from "node:fs/promises";
import { Socket } from "node:net";
import { isMainThread } from "node:worker_threads";

/** Opens one end of a pipe by its path. The returned socket owns the descriptor and closes it. */
export async function openPipe(path: string, readable: boolean): Promise<Socket> {
  const flags = (readable ? constants.O_RDONLY : constants.O_WRONLY) | constants.O_NONBLOCK;
  const fd = isMainThread ? openSync(path, flags) : await openUntracked(path, flags);
  // Errors can be ignored: a failed socket also emits "close", which callers handle.
  return new Socket({ fd, readable, writable: !readable }).on("error", () => {});
}

/**
 * Opens a descriptor that Node does not track. When a worker thread exits, Node closes every descriptor from `fs.open`
 * that was not passed to `fs.close`. A socket bypasses `fs.close`, so Node would close the number a second time, when
 * it may belong to another thread's file.
 *
 * A FileHandle is not tracked, but only a private method detaches its descriptor. In a runtime without that method this
 * throws, and the launcher pool starts the command without a keeper.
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
