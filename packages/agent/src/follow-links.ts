import type { ExecutionEnv, FileInfo, FileResult } from "@execenv/core";

/** Like `fileInfo`, but follows a symbolic link. It takes one call unless the path is a link. */
export async function followLinks(env: ExecutionEnv, path: string, abortSignal?: AbortSignal): FileResult<FileInfo> {
  const info = await env.fileInfo(path, abortSignal);
  if (!info.ok || info.value.kind !== "symlink") return info;
  const real = await env.canonicalPath(path, abortSignal);
  return real.ok ? env.fileInfo(real.value, abortSignal) : real;
}
