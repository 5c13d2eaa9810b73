import { type CreateDirOptions, type FileResult, unwrap } from "@execenv/core";
import { fileFailure } from "@execenv/core/adapter";
import { MissingFolder } from "../judge.ts";
import type { Route } from "../resolve/trace.ts";
import { type Following, type GuardedCall, hasCode } from "./guarded-call.ts";
import type { Entry } from "./traffic.ts";

/** Ends the attempts, should something keep removing the folders that are made. */
const MAX_DETOURS = 64;

/** Makes a permitted call that may put something at its landing. */
export function createEntry(
  call: GuardedCall,
  { landing, operand }: Route,
  kind: Entry["kind"],
  act: (path: string) => FileResult<void>,
): Promise<void> {
  return call.view.traffic.create({ path: landing, kind }, call.abortSignal, async () => unwrap(await act(operand)));
}

/** For a write. One whose path can only be a folder creates nothing. */
export async function permitFile(call: GuardedCall, following: Following): Promise<Route> {
  const { rules, path } = call;
  if (rules.trim(path) === path && ![".", ".."].includes(rules.name(path))) return permitWithParents(call, following);
  return call.permit("write", following).catch((thrown: unknown) => {
    throw hasCode(thrown, "not_found") ? fileFailure("is_directory") : thrown;
  });
}

/** For a call that creates missing parents, among which is the `new` of `new/../file`. */
async function permitWithParents(call: GuardedCall, following: Following): Promise<Route> {
  const { files, abortSignal } = call;
  for (let detours = 0; ; detours++) {
    try {
      return await call.permit("write", following);
    } catch (thrown) {
      if (!(thrown instanceof MissingFolder) || detours === MAX_DETOURS) throw thrown;
      const route = await call.permit("write", "never", thrown.folder);
      await createEntry(call, route, "directory", (at) => files.createDir(at, { abortSignal }));
    }
  }
}

export async function createDir(call: GuardedCall, options: CreateDirOptions | undefined): Promise<void> {
  const recursive = options?.recursive ?? true;
  const route = await (recursive ? permitWithParents(call, "never") : call.permit("write", "never"));
  try {
    await createEntry(call, route, "directory", (at) => call.files.createDir(at, options));
  } catch (thrown) {
    const mayBeLink = hasCode(thrown, "path_changed") || (recursive && hasCode(thrown, "already_exists"));
    if (call.view.refuseLinks || !mayBeLink) throw thrown;
    await acceptLinkToFolder(call, recursive, thrown);
  }
}

/** A recursive `createDir` takes a link to a folder for the folder. Any other link is in the way. */
async function acceptLinkToFolder(call: GuardedCall, recursive: boolean, failure: unknown): Promise<void> {
  const route = await call.permit("read", "always").catch((thrown: unknown) => {
    throw hasCode(thrown, "symlink_loop", "not_found", "not_directory") ? fileFailure("already_exists") : thrown;
  });
  if (!route.endsInLink) throw failure;
  const found = await call.files.fileInfo(route.landing, call.abortSignal);
  if (!found.ok && !hasCode(found.error, "not_found", "not_directory")) throw found.error;
  if (!(recursive && found.ok && found.value.kind === "directory")) throw fileFailure("already_exists");
}
