import { type ExecutionEnv, FileError, unwrap } from "@execenv/core";

const NO_PROGRAM = 127;

/** No file call reaches the disk, so this runs `sync`. One that takes no file flushes them all, which serves too. */
export async function flushFile(env: ExecutionEnv, path: string, abortSignal: AbortSignal | undefined): Promise<void> {
  await using file = unwrap(await env.openBound(path, abortSignal));
  const { exitCode, stderr } = unwrap(await env.exec(["sync", file.canonicalPath], { abortSignal }));
  if (exitCode === 0) return;
  const code = exitCode === NO_PROGRAM ? "not_supported" : "unknown";
  throw new FileError(code, `Could not flush ${path}: ${stderr.trim()}`, { path });
}
