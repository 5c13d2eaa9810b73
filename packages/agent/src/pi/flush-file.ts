import { type ExecutionEnv, FileError, unwrap } from "@execenv/core";

const EXIT_COMMAND_NOT_FOUND = 127;

/** Runs `sync FILE`, because an env has no fsync. Some `sync` programs flush all files instead, which is fine. */
export async function flushFile(env: ExecutionEnv, path: string, abortSignal: AbortSignal | undefined): Promise<void> {
  await using file = unwrap(await env.openBound(path, abortSignal));
  const { exitCode, stderr } = unwrap(await env.exec(["sync", file.canonicalPath], { abortSignal }));
  if (exitCode === 0) return;
  const code = exitCode === EXIT_COMMAND_NOT_FOUND ? "not_supported" : "unknown";
  throw new FileError(code, `Could not flush ${path}: ${stderr.trim()}`, { path });
}
