import { spawn } from "node:child_process";
import { once } from "node:events";
import { chmodSync, chownSync, mkdirSync, mkdtempSync, realpathSync, rmSync } from "node:fs";
import { dirname, join } from "node:path";
import { text } from "node:stream/consumers";
import { checkout, shellScript } from "../folders.ts";
import { isRoot, SYSTEM_PATH } from "../system/machine.ts";
import { accessMounts } from "./access-mounts.ts";

/** Options of {@link runNodeAsUser}. */
export interface NodeRunOptions {
  /** More variables. The script always gets `PATH`, and a temporary `HOME` and `TMPDIR` of its own. */
  env?: Readonly<Record<string, string>>;
  stdin?: string | Uint8Array;
}

/** How the script ended. */
export interface NodeRun {
  exitCode: number | null;
  stdout: string;
  stderr: string;
}

const NOBODY = 65534;

/**
 * Runs `node ...args` in the checkout as a user who is not root: the caller, or `nobody` if that is root. The checkout
 * and Node keep their paths, even below a folder that is closed to that user.
 * A test must first call `needs(context, "non-root")`.
 */
export async function runNodeAsUser(args: readonly string[], options: NodeRunOptions = {}): Promise<NodeRun> {
  const scratch = realpathSync(mkdtempSync("/tmp/execenv-lab-"));
  try {
    chmodSync(scratch, 0o755);
    const [home, temp] = [join(scratch, "home"), join(scratch, "tmp")];
    for (const folder of [home, temp]) {
      mkdirSync(folder);
      if (isRoot()) chownSync(folder, NOBODY, NOBODY);
    }
    const [program = "", ...rest] = [...(isRoot() ? dropPrivileges(scratch) : []), process.execPath, ...args];
    const env = { PATH: `${dirname(process.execPath)}:${SYSTEM_PATH}`, HOME: home, TMPDIR: temp, ...options.env };
    const child = spawn(program, rest, { cwd: checkout, env });
    child.stdin.on("error", () => {}).end(options.stdin);
    const [stdout, stderr] = await Promise.all([text(child.stdout), text(child.stderr), once(child, "close")]);
    return { exitCode: child.exitCode, stdout, stderr };
  } finally {
    rmSync(scratch, { recursive: true, force: true });
  }
}

/** The start of an argv that runs the rest as `nobody`, and ends it and all its children when this process ends. */
function dropPrivileges(scratch: string): string[] {
  const namespaces = ["setpriv", "--pdeathsig", "KILL", "unshare", "--mount", "--pid", "--fork", "--kill-child"];
  return [...namespaces, "sh", shellScript("as-user"), String(NOBODY), checkout, ...accessMounts(scratch), "--"];
}
