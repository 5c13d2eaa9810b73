import { readdirSync } from "node:fs";
import { readProcessFile } from "../procfs.ts";
import { invoke } from "./programs.ts";
import { CLOSE_DESCRIPTORS_SCRIPT } from "./scripts.generated.ts";

/** Linux's O_CLOEXEC, which Node does not export. */
const CLOSE_ON_EXEC = 0o2000000;

type Argv = readonly [string, ...string[]];

let strays: string[] | undefined;

/**
 * Node hands on a high descriptor that it was started with, such as the 200 of a `flock` script, to every child. This
 * closes those on the way to `argv`. It takes bash, since sh cannot name a descriptor above 9.
 */
export function withoutStrayDescriptors(argv: Argv, bash: string | undefined): Argv {
  // Node opens none itself, so one look is enough.
  strays ??= readdirSync("/proc/self/fd").filter((descriptor) => Number(descriptor) > 2 && isInherited(descriptor));
  if (strays.length === 0 || bash === undefined) return argv;
  return [...invoke(bash), "-c", CLOSE_DESCRIPTORS_SCRIPT, "execenv", strays.join(" "), ...argv];
}

function isInherited(descriptor: string): boolean {
  const flags = /^flags:\s*(\d+)/m.exec(readProcessFile("self", `fdinfo/${descriptor}`))?.[1];
  return flags !== undefined && (Number.parseInt(flags, 8) & CLOSE_ON_EXEC) === 0;
}
