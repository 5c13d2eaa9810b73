import { type ExecutionEnv, type FileSystem, pathRules } from "@execenv/core";

/** One end of a copy. */
export interface Place {
  env: ExecutionEnv;
  /** For what is below the root. Where the env can, it refuses to pass through a link. */
  files: FileSystem;
  /** Canonical, so that any link on a path below it is part of the tree. */
  root: string;
  /** Absent where the copy must use file calls. */
  tar: TarDialect | undefined;
}

type TarDialect = "gnu" | "busybox" | "toybox";

const DIALECTS: readonly [TarDialect, RegExp][] = [
  ["gnu", /\(GNU tar\)/],
  ["busybox", /\(busybox\)/],
  ["toybox", /^toybox /],
];

export function placeAt(env: ExecutionEnv, root: string, tar: TarDialect | undefined): Place {
  return { env, root, tar, files: env.supports("withoutSymlinks") ? env.withoutSymlinks() : env };
}

/** The absolute path of an entry. "" is the root. */
export function pathIn({ root }: Place, path: string): string {
  return path === "" ? root : pathRules("posix").anchor(root, path);
}

/** The env's tar, if it may be used and its ways are known. */
export async function findTar(env: ExecutionEnv, abortSignal: AbortSignal): Promise<TarDialect | undefined> {
  // Path rules do not bind commands.
  if (env.supports("guarded")) return undefined;
  const probe = await env.exec(["sh", "-c", "command -v xargs >/dev/null && tar --version"], {
    env: { TAR_OPTIONS: null },
    maxOutputBytes: 4096,
    abortSignal,
  });
  if (probe.ok) return DIALECTS.find(([, banner]) => banner.test(probe.value.stdout))?.[0];
  if (["policy_denied", "not_supported", "shell_unavailable"].includes(probe.error.code)) return undefined;
  throw probe.error;
}
