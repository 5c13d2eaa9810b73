import { type ExecutionEnv, FileError, unwrap } from "@execenv/core";
import { rules } from "@execenv/core/adapter";
import { checkArgument } from "@execenv/core/internal";
import { followLinks } from "../follow-links.ts";
import { listPiEntries, type PiFileInfo } from "./file-info.ts";
import { closedError, type PiContext, type PiFileResult, toPiResult } from "./results.ts";

/** pi's `DirReader`. */
export interface PiDirReader {
  next(maxEntries: number, context: PiContext): PiFileResult<{ entries: PiFileInfo[]; done: boolean }>;
  close(): Promise<void>;
}

/** The whole folder is listed at the first `next` call, so entries removed before that call do not appear. */
export async function openDirReader(env: ExecutionEnv, path: string, openSignal?: AbortSignal): Promise<PiDirReader> {
  const { kind } = unwrap(await followLinks(env, path, openSignal));
  if (kind !== "directory") throw new FileError("not_directory", `${path} is not a directory.`, { path });
  let listing: Promise<PiFileInfo[]> | undefined;
  let offset = 0;
  let closed = false;
  return {
    next: (maxEntries, context) =>
      toPiResult(context, async (abortSignal) => {
        if (closed) throw closedError(path);
        checkArgument("maxEntries", maxEntries, rules.integer(1));
        listing ??= listPiEntries(env, path, abortSignal).catch((thrown) => {
          // Do not cache the failure, so that the next call tries again.
          listing = undefined;
          throw thrown;
        });
        const all = await listing;
        const entries = all.slice(offset, offset + maxEntries);
        offset += entries.length;
        return { entries, done: offset === all.length };
      }),
    async close() {
      closed = true;
    },
  };
}
