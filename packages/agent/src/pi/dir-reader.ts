import { type ExecutionEnv, FileError, unwrap } from "@execenv/core";
import { followLinks } from "../follow-links.ts";
import { listKnown, type PiFileInfo } from "./file-info.ts";
import { answer, checkCount, closedError, type PiContext, type PiFileResult } from "./results.ts";

/** pi's `DirReader`. */
export interface PiDirReader {
  next(maxEntries: number, context: PiContext): PiFileResult<{ entries: PiFileInfo[]; done: boolean }>;
  close(): Promise<void>;
}

/** The folder is listed whole at the first page, so what is removed before that is left out. */
export async function openDirReader(env: ExecutionEnv, path: string, opening?: AbortSignal): Promise<PiDirReader> {
  const { kind } = unwrap(await followLinks(env, path, opening));
  if (kind !== "directory") throw new FileError("not_directory", `${path} is not a folder.`, { path });
  let listing: Promise<PiFileInfo[]> | undefined;
  let given = 0;
  let closed = false;
  return {
    next: (maxEntries, context) =>
      answer(context, async (abortSignal) => {
        if (closed) throw closedError(path);
        checkCount("maxEntries", maxEntries, 1);
        listing ??= listKnown(env, path, abortSignal).catch((thrown) => {
          // Only this call has failed, so the next one asks again.
          listing = undefined;
          throw thrown;
        });
        const all = await listing;
        const entries = all.slice(given, given + maxEntries);
        given += entries.length;
        return { entries, done: given === all.length };
      }),
    async close() {
      closed = true;
    },
  };
}
