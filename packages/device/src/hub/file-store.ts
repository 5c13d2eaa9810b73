import { mkdirSync } from "node:fs";
import { access, readdir, readFile, unlink } from "node:fs/promises";
import { join, resolve } from "node:path";
import { ConfigError } from "@execenv/core";
import { errorCode, show } from "@execenv/core/adapter";
import { syncFolder, writeDurably } from "../durable-file.ts";
import type { HubStore } from "./types.ts";

const KINDS = ["devices", "invites", "sessions"];
const SUFFIX = ".json";

/** A store with one file per record, so that a corrupt file affects only that record. */
export function createFileStore(folder: string): HubStore {
  const root = resolve(folder);
  try {
    for (const kind of KINDS) mkdirSync(join(root, kind), { recursive: true, mode: 0o700 });
  } catch (cause) {
    const message = `Cannot keep the hub's records in ${show(root)} (${errorCode(cause)}). Choose a folder that this user can write to.`;
    throw new ConfigError("config.invalid", message, { cause, key: ["store"] });
  }
  const pathOf = (kind: string, key: string): string => join(root, kind, key + SUFFIX);

  /** Treats ENOENT as "no such record" only if the folder still exists. Its disk may have been unmounted. */
  async function confirmAbsence(kind: string, thrown: unknown): Promise<undefined> {
    if (errorCode(thrown) !== "ENOENT") throw thrown;
    await access(join(root, kind));
  }

  return {
    get: (kind, key) => readFile(pathOf(kind, key), "utf8").catch((thrown: unknown) => confirmAbsence(kind, thrown)),
    put: (kind, key, record) => writeDurably(pathOf(kind, key), record),
    remove: (kind, key) =>
      unlink(pathOf(kind, key)).then(
        () => syncFolder(join(root, kind)).then(() => true),
        (thrown: unknown) => confirmAbsence(kind, thrown).then(() => false),
      ),
    keys: async (kind) =>
      (await readdir(join(root, kind))).flatMap((name) => (name.endsWith(SUFFIX) ? name.slice(0, -SUFFIX.length) : [])),
  };
}
