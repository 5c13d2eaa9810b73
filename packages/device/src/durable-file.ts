import { randomBytes } from "node:crypto";
import { open, rename, rm, writeFile } from "node:fs/promises";
import { dirname } from "node:path";

/** Writes a file atomically and with mode 600. After a crash, it has either the old or the new content. */
export async function writeDurably(path: string, content: string): Promise<void> {
  const staged = `${path}.${randomBytes(6).toString("hex")}.tmp`;
  try {
    await writeFile(staged, content, { flag: "wx", mode: 0o600, flush: true });
    await rename(staged, path);
  } catch (thrown) {
    await rm(staged, { force: true }).catch(() => {});
    throw thrown;
  }
  await syncFolder(dirname(path));
}

/** Flushes a folder to disk, so that a file's creation, rename or removal survives a power loss. */
export async function syncFolder(path: string): Promise<void> {
  const folder = await open(path, "r");
  await folder.sync().finally(() => folder.close());
}
