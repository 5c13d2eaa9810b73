import { type ExecutionEnv, FileError, type FileInfo, unwrap } from "@execenv/core";

/** pi's `FileInfo`, which has no kind for a FIFO, socket or device. */
export interface PiFileInfo {
  name: string;
  path: string;
  kind: "file" | "directory" | "symlink";
  size: number;
  mtimeMs: number;
}

export function toPiInfo({ name, path, kind, size, mtimeMs }: FileInfo): PiFileInfo {
  if (kind === "other") throw new FileError("invalid", `${path} is not a file, folder or link.`, { path });
  return { name, path, kind, size, mtimeMs };
}

/** Lists a folder, without the FIFOs, sockets and devices that pi cannot represent. */
export async function listPiEntries(env: ExecutionEnv, path: string, abortSignal?: AbortSignal): Promise<PiFileInfo[]> {
  const entries = unwrap(await env.listDir(path, abortSignal));
  return entries.filter(({ kind }) => kind !== "other").map(toPiInfo);
}
