import type { FileErrorCode } from "@execenv/core";
import type { FileBackend } from "@execenv/core/adapter";
import type { Dialect } from "../dialect.ts";
import { call } from "../protocol/shell-call.ts";
import type { ShellConnection } from "../shell-connection.ts";
import { failureOf } from "./failures.ts";
import { type FileContext, sendChange, withFileShell } from "./file-requests.ts";
import { createInspectCalls } from "./inspecting.ts";
import { openFile, readFile, streamFile } from "./reading.ts";
import { writeFile } from "./writing.ts";

/** Runs file operations as requests to file shells. Each takes one round trip, unless its content is large. */
export function createFileBackend(connection: ShellConnection, dialect: Dialect, nofollow: boolean): FileBackend {
  const pathCall: typeof call = nofollow ? (name, ...args) => call(`nofollow_${name}`, ...args) : call;
  const context: FileContext = { connection, dialect, nofollow, pathCall };
  const change = async (code: string, secondaryError?: FileErrorCode): Promise<void> => {
    const reply = await withFileShell(connection, "limited", undefined, (shell) => sendChange(shell, code));
    if (reply.status !== 0) throw failureOf(reply, secondaryError);
  };

  return {
    read: (path, limit, abortSignal) => readFile(context, path, limit, abortSignal),
    readStream: (path, range, abortSignal) => streamFile(context, path, range, abortSignal),
    open: (path, abortSignal) => openFile(context, path, abortSignal),
    write: (path, content, plan, abortSignal) => writeFile(context, path, content, plan, abortSignal),
    ...createInspectCalls(context),
    rename: (from, to) => change(pathCall("rename_path", from, to)),
    setMode: (path, mode) => change(pathCall("set_mode", path, mode.toString(8).padStart(4, "0"))),
    createSymlink: (target, path) => change(pathCall("create_link", target, path)),
    createDir: (path, recursive) => change(pathCall("create_folder", path, recursive)),
    // After it fails to remove an entry, rm -r also reports each parent folder as not empty.
    remove: (path, recursive) => change(pathCall("remove_path", path, recursive), recursive ? "not_empty" : undefined),
    async createTemp(name, kind) {
      await change(call("create_temp", name, kind));
      return `${dialect.temp}/${name}`;
    },
  };
}
