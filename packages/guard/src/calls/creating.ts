import { type CreateDirOptions, type FileResult, unwrap } from "@execenv/core";
import { fileFailure } from "@execenv/core/adapter";
import { hasCode } from "@execenv/core/internal";
import { MissingFolder } from "../enforcer.ts";
import { paths } from "../paths.ts";
import type { ResolvedPath } from "../resolve/resolve-path.ts";
import { type FollowLastLink, type GuardedCall } from "./guarded-call.ts";
import type { Entry } from "./running-writes.ts";

/** Bounds the loop that creates missing folders, in case another process keeps removing them. */
const MAX_CREATED_FOLDERS = 64;

/** Runs an allowed call that may create an entry, and registers that entry so that a concurrent rename sees it. */
export function createEntry(
  call: GuardedCall,
  { landing, callPath }: ResolvedPath,
  kind: Entry["kind"],
  act: (path: string) => FileResult<void>,
): Promise<void> {
  return call.context.writes.create({ path: landing, kind }, call.abortSignal, async () => unwrap(await act(callPath)));
}

/** Checks a write to a file, creating missing parents. A path that can only be a folder, such as `a/`, creates nothing. */
export async function permitFile(call: GuardedCall, followLink: FollowLastLink): Promise<ResolvedPath> {
  const { path } = call;
  if (paths.trim(path) === path && ![".", ".."].includes(paths.name(path))) return permitWithParents(call, followLink);
  return call.permit("write", followLink).catch((thrown: unknown) => {
    throw hasCode(thrown, "not_found") ? fileFailure("is_directory") : thrown;
  });
}

/** Checks a call that creates missing parents. In `new/../file`, the folder `new` is checked and created first. */
async function permitWithParents(call: GuardedCall, followLink: FollowLastLink): Promise<ResolvedPath> {
  const { files, abortSignal } = call;
  for (let created = 0; ; created++) {
    try {
      return await call.permit("write", followLink);
    } catch (thrown) {
      if (!(thrown instanceof MissingFolder) || created === MAX_CREATED_FOLDERS) throw thrown;
      const resolved = await call.permit("write", "never", thrown.folder);
      await createEntry(call, resolved, "directory", (at) => files.createDir(at, { abortSignal }));
    }
  }
}

export async function createDir(call: GuardedCall, options: CreateDirOptions | undefined): Promise<void> {
  const recursive = options?.recursive ?? true;
  const resolved = await (recursive ? permitWithParents(call, "never") : call.permit("write", "never"));
  try {
    await createEntry(call, resolved, "directory", (at) => call.files.createDir(at, options));
  } catch (thrown) {
    const mayBeLink = hasCode(thrown, "path_changed") || (recursive && hasCode(thrown, "already_exists"));
    if (call.context.refuseLinks || !mayBeLink) throw thrown;
    await acceptLinkToFolder(call, recursive, thrown);
  }
}

/** Handles a link at `createDir`'s path. A recursive call accepts a link to a folder; others are `already_exists`. */
async function acceptLinkToFolder(call: GuardedCall, recursive: boolean, failure: unknown): Promise<void> {
  const resolved = await call.permit("read", "always").catch((thrown: unknown) => {
    throw hasCode(thrown, "symlink_loop", "not_found", "not_directory") ? fileFailure("already_exists") : thrown;
  });
  if (!resolved.endsInLink) throw failure;
  const found = await call.files.fileInfo(resolved.landing, call.abortSignal);
  if (!found.ok && !hasCode(found.error, "not_found", "not_directory")) throw found.error;
  if (!(recursive && found.ok && found.value.kind === "directory")) throw fileFailure("already_exists");
}
