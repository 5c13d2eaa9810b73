import { createHash } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:net";
import { labFolder } from "../folders.ts";
import { waitUntil } from "../system/wait.ts";

/** Lets one process at a time act on this lab. The lock is an abstract socket, so it cannot outlive its holder. */
export async function withLock<T>(name: string, action: () => Promise<T>): Promise<T> {
  if (process.platform !== "linux") return action();
  const address = `\0execenv-lab-${createHash("sha256").update(labFolder(name)).digest("hex")}`;
  const lock = createServer();
  const take = () =>
    once(lock.listen(address), "listening").then(
      () => true,
      (error: NodeJS.ErrnoException) => (error.code === "EADDRINUSE" ? false : Promise.reject(error)),
    );
  await waitUntil(`another process to finish the lab's ${name}`, take, 600_000);
  try {
    return await action();
  } finally {
    lock.close();
  }
}
