import { type BoundFileObject, type ExecutionEnv, FileError, unwrap } from "@execenv/core";
import { rules } from "@execenv/core/adapter";
import { checkArgument, pathRulesOf } from "@execenv/core/internal";
import { chunksOf } from "./chunks.ts";
import { type PiFileInfo, toPiInfo } from "./file-info.ts";
import { closedError, type PiContext, type PiFileResult, toPiResult } from "./results.ts";
import { type PiLineScan, scanLines } from "./scan-lines.ts";

/** pi's `BinaryReader`. */
export interface PiBinaryReader {
  info(context: PiContext): PiFileResult<PiFileInfo>;
  read(offset: number, length: number, context: PiContext): PiFileResult<Uint8Array>;
  scanLines(options: { startLine: number; endLine?: number }, context: PiContext): PiFileResult<PiLineScan>;
  close(): Promise<void>;
}

export async function openBinaryReader(
  env: ExecutionEnv,
  path: string,
  noFollow: boolean,
  openSignal: AbortSignal | undefined,
): Promise<PiBinaryReader> {
  const file = noFollow ? await openUnlessLink(env, path, openSignal) : unwrap(await env.openBound(path, openSignal));
  let closed = false;
  return {
    info: (context) =>
      toPiResult(context, () => {
        if (closed) throw closedError(path);
        return toPiInfo({ ...file.info, path, name: pathRulesOf(env).name(path) });
      }),
    read: (start, length, context) =>
      toPiResult(context, async (abortSignal) => unwrap(await file.read({ start, length, abortSignal }))),
    scanLines: ({ startLine, endLine }, context) =>
      toPiResult(context, (abortSignal) => {
        checkArgument("startLine", startLine, rules.integer(0));
        if (endLine !== undefined) checkArgument("endLine", endLine, rules.integer(startLine + 1));
        return scanLines(chunksOf(file, Infinity, abortSignal), startLine, endLine ?? Infinity);
      }),
    close() {
      closed = true;
      return file.close();
    },
  };
}

async function openUnlessLink(env: ExecutionEnv, path: string, abortSignal?: AbortSignal): Promise<BoundFileObject> {
  const { kind, name } = unwrap(await env.fileInfo(path, abortSignal));
  if (kind === "symlink") throw new FileError("invalid", `${path} is a link, which noFollow refuses.`, { path });
  if (!env.supports("withoutSymlinks")) return unwrap(await env.openBound(path, abortSignal));
  // This also rejects a link that was created after the check above.
  const paths = pathRulesOf(env);
  const folder = unwrap(await env.canonicalPath(paths.parent(path), abortSignal));
  return unwrap(await env.withoutSymlinks().openBound(paths.anchor(folder, name), abortSignal));
}
