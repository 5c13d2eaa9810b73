import { realpathSync } from "node:fs";
import { decodeName } from "@execenv/core/adapter";
import type { HostOptions } from "./options.ts";
import { readProcessFile } from "./procfs.ts";

/** What Node puts in place of bytes that are not UTF-8. */
const SUBSTITUTE = "\ufffd";

/** What an env takes from this process, once, so that later changes to the process do not reach it. */
export interface ProcessSnapshot {
  /** Undefined if the folder has been removed. */
  cwd: string | undefined;
  variables: ReadonlyMap<string, string>;
  /** The variables that commands get. */
  inherited: ReadonlyMap<string, string>;
}

export function takeSnapshot(inheritEnv: HostOptions["inheritEnv"] = true): ProcessSnapshot {
  const entries = Object.entries(process.env).map(([name, value = ""]) => [name, exactValue(name, value)] as const);
  const inherits = (name: string): boolean =>
    typeof inheritEnv === "boolean" ? inheritEnv : inheritEnv.includes(name);
  return {
    cwd: exactCwd(),
    variables: new Map(entries),
    inherited: new Map(entries.filter(([name]) => inherits(name))),
  };
}

/** A variable that names a folder, such as `HOME`. A relative one is ignored. */
export function folderVariable({ variables }: ProcessSnapshot, name: string): string | undefined {
  const value = variables.get(name);
  return value?.startsWith("/") ? value : undefined;
}

function exactValue(name: string, value: string): string {
  if (!value.includes(SUBSTITUTE)) return value;
  const original = readProcessFile("self", "environ")
    .split("\0")
    .find((entry) => entry.startsWith(`${name}=`));
  const bytes = Buffer.from(original?.slice(name.length + 1) ?? "", "latin1");
  return bytes.toString() === value ? decodeName(bytes) : value;
}

function exactCwd(): string | undefined {
  try {
    const cwd = process.cwd();
    return cwd.includes(SUBSTITUTE) ? decodeName(realpathSync.native(".", "buffer")) : cwd;
  } catch {
    return undefined;
  }
}
