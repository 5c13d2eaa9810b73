import { realpathSync } from "node:fs";
import { decodeName } from "@execenv/core/adapter";
import type { HostOptions } from "./options.ts";
import { readProcessFile } from "./procfs.ts";

/** The character that Node substitutes for bytes that are not valid UTF-8. */
const REPLACEMENT_CHARACTER = "\ufffd";

/** This process's working directory and variables, copied when the env is created so that later changes are ignored. */
export interface ProcessSnapshot {
  /** `undefined` if the working directory has been deleted. */
  cwd: string | undefined;
  variables: ReadonlyMap<string, string>;
  /** The subset of `variables` that commands inherit. */
  inherited: ReadonlyMap<string, string>;
}

export function takeSnapshot(inheritEnv: HostOptions["inheritEnv"] = true): ProcessSnapshot {
  const entries = Object.entries(process.env).map(([name, value = ""]) => [name, losslessValue(name, value)] as const);
  const inherits = (name: string): boolean =>
    typeof inheritEnv === "boolean" ? inheritEnv : inheritEnv.includes(name);
  return {
    cwd: losslessCwd(),
    variables: new Map(entries),
    inherited: new Map(entries.filter(([name]) => inherits(name))),
  };
}

/** Returns a variable such as `HOME`, or `undefined` unless its value is an absolute path. */
export function folderVariable({ variables }: ProcessSnapshot, name: string): string | undefined {
  const value = variables.get(name);
  return value?.startsWith("/") ? value : undefined;
}

/** Recovers a variable's original bytes from /proc if Node has replaced invalid UTF-8 in it. */
function losslessValue(name: string, value: string): string {
  if (!value.includes(REPLACEMENT_CHARACTER)) return value;
  const original = readProcessFile("self", "environ")
    .split("\0")
    .find((entry) => entry.startsWith(`${name}=`));
  const bytes = Buffer.from(original?.slice(name.length + 1) ?? "", "latin1");
  return bytes.toString() === value ? decodeName(bytes) : value;
}

function losslessCwd(): string | undefined {
  try {
    const cwd = process.cwd();
    return cwd.includes(REPLACEMENT_CHARACTER) ? decodeName(realpathSync.native(".", "buffer")) : cwd;
  } catch {
    return undefined;
  }
}
