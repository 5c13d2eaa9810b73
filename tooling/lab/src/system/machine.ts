import { execFile, spawnSync } from "node:child_process";
import { existsSync } from "node:fs";
import { isAbsolute, join } from "node:path";
import { promisify } from "node:util";
import { extraCertificates } from "../programs/extra-certificates.ts";

/** The PATH of the lab's own processes. They inherit none of the caller's variables. */
export const SYSTEM_PATH = "/usr/sbin:/usr/bin:/sbin:/bin";

export function findProgram(name: string): string | undefined {
  const folders = `${SYSTEM_PATH}:${process.env.PATH ?? ""}`.split(":").filter((folder) => isAbsolute(folder));
  return folders.map((folder) => join(folder, name)).find((path) => existsSync(path));
}

export function requireProgram(name: string): string {
  const path = findProgram(name);
  if (path === undefined) throw new Error(`This machine has no program named ${JSON.stringify(name)}. Install it.`);
  return path;
}

/** Gives the program's stdout, or rejects with its stderr. */
export async function run(program: string, args: readonly string[], cwd?: string): Promise<string> {
  const env = { ...process.env, ...extraCertificates(), LC_ALL: "C" };
  return (await promisify(execFile)(program, args, { cwd, env })).stdout;
}

export function isRoot(): boolean {
  return process.getuid?.() === 0;
}

let canMakeNamespaces = false;

/** Why this process cannot make namespaces, with the remedy. */
export function namespaceObstacle(): string | undefined {
  if (process.platform !== "linux") return "The lab needs Linux. Run it in a Debian 12 virtual machine.";
  if (!isRoot()) return "The lab needs root. Run the same command as root.";
  if (canMakeNamespaces) return undefined;
  const probe = spawnSync("unshare", ["--mount-proc", "--pid", "--fork", "true"], { env: { PATH: SYSTEM_PATH } });
  canMakeNamespaces = probe.status === 0;
  if (canMakeNamespaces) return undefined;
  const cause = probe.error?.message ?? probe.stderr.toString().trim();
  return `The lab cannot make mount and PID namespaces (${cause}). Install util-linux; in a container, add --privileged.`;
}
