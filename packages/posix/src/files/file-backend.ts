import type { FileErrorCode } from "@execenv/core";
import type { FileBackend } from "@execenv/core/adapter";
import type { Dialect } from "../dialect.ts";
import type { Link } from "../link.ts";
import { call } from "../protocol/quote.ts";
import { failureOf } from "./failures.ts";
import { change, withShell } from "./file-requests.ts";
import { Inspector } from "./inspecting.ts";
import { type Reach, THROUGH_LINKS } from "./reach.ts";
import { openFile, readFile, streamFile } from "./reading.ts";
import { writeFile } from "./writing.ts";

/** File calls as requests to the engine's shells, each in one round trip unless its content is large. */
export function createFileBackend(link: Link, dialect: Dialect, reach: Reach = THROUGH_LINKS): FileBackend {
  const inspector = new Inspector(link, dialect, reach);
  const perform = async (code: string, passOver?: FileErrorCode): Promise<void> => {
    const reply = await withShell(link, "queued", undefined, (shell) => change(shell, code));
    if (reply.status !== 0) throw failureOf(reply, passOver);
  };

  return {
    read: (path, limit, abortSignal) => readFile(link, reach, path, limit, abortSignal),
    readStream: (path, range, abortSignal) => streamFile(link, reach, path, range, abortSignal),
    open: (path, abortSignal) => openFile(link, dialect, reach, path, abortSignal),
    write: (path, content, plan, abortSignal) => writeFile(link, dialect, reach, path, content, plan, abortSignal),

    info: (path, abortSignal) => inspector.info(path, abortSignal),
    list: (path, abortSignal) => inspector.list(path, abortSignal),
    walk: (root, limits, abortSignal) => inspector.walk(root, limits, abortSignal),
    readLink: (path, abortSignal) => inspector.readLink(path, abortSignal),
    canonicalPath: (path, abortSignal) => inspector.canonicalPath(path, abortSignal),
    canonicalChain: (path, abortSignal) => inspector.canonicalChain(path, abortSignal),

    rename: (from, to) => perform(reach.call("rename_path", from, to)),
    setMode: (path, mode) => perform(reach.call("set_mode", path, mode.toString(8).padStart(4, "0"))),
    createSymlink: (target, path) => perform(reach.call("create_link", target, path)),
    createDir: (path, recursive) => perform(reach.call("create_folder", path, recursive)),
    // rm goes on to complain of the folders that it could not empty.
    remove: (path, recursive) =>
      perform(reach.call("remove_path", path, recursive), recursive ? "not_empty" : undefined),
    async createTemp(name, kind) {
      await perform(call("create_temp", name, kind));
      return `${dialect.temp}/${name}`;
    },
  };
}
