import { randomBytes } from "node:crypto";
import { mkdir, readdir, rename, rm, rmdir } from "node:fs/promises";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { errorCode } from "@execenv/core/adapter";

const PATIENCE_MS = 1000;
const POLL_MS = 10;
const MAX_ATTEMPTS = 3000;

/**
 * Runs `change` while no other process changes `path`. The lock is a folder, and `change` must take effect by one rename
 * into or out of it. Whoever breaks the lock removes that folder, so a stalled holder's rename fails, and it starts over.
 * That makes it safe to break a lock at any time, and a dead holder costs only a second.
 */
export async function whileLocked<T>(path: string, change: (lock: string) => Promise<T>): Promise<T> {
  const held = `${path}.lock`;
  const seenSince = new Map<string, number>();
  for (let attempt = 1; ; attempt++) {
    const token = randomBytes(8).toString("hex");
    const bid = join(dirname(path), `bid-${token}`);
    try {
      await mkdir(join(bid, token), { recursive: true, mode: 0o700 });
      // This replaces only an empty folder.
      await rename(bid, held);
      return await change(join(held, token));
    } catch (thrown) {
      if (!["ENOTEMPTY", "EEXIST", "ENOENT"].includes(errorCode(thrown)) || attempt === MAX_ATTEMPTS) throw thrown;
    } finally {
      await Promise.all([bid, join(held, token)].map(removeFolder));
      await rmdir(held).catch(() => {});
    }
    for (const holder of await readdir(held).catch(() => [])) {
      const since = seenSince.get(holder) ?? performance.now();
      seenSince.set(holder, since);
      if (performance.now() - since > PATIENCE_MS) await removeFolder(join(held, holder));
    }
    await sleep(POLL_MS);
  }
}

function removeFolder(path: string): Promise<void> {
  return rm(path, { recursive: true, force: true }).catch(() => {});
}
