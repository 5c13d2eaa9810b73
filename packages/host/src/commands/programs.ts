import { accessSync, constants, realpathSync, statSync } from "node:fs";
import { native, paths } from "../files/native-path.ts";
import type { ProcessSnapshot } from "../process-snapshot.ts";

const SYSTEM_FOLDERS = ["/usr/local/bin", "/usr/bin", "/bin"];

/** The programs that an env needs, by absolute path, so that no command's PATH can hide them. */
export interface Programs {
  /** What runs text. */
  shell: string | undefined;
  /** Its path, or the name under which it was not found. */
  shellName: string;
  /** What starts commands: the system's sh, or dash if that is the much slower bash. */
  sh: string;
  bash: string | undefined;
  setsid: string | undefined;
  perl: string | undefined;
}

export function findPrograms(wantedShell: string | undefined, { variables, cwd }: ProcessSnapshot): Programs {
  // A relative entry would let the current folder choose what every command runs through.
  const searchPath = (variables.get("PATH") ?? "").split(":").filter((folder) => paths.isAbsolute(folder));
  const find = (name: string): string | undefined =>
    (name.includes("/") ? [cwd ?? "/"] : [...searchPath, ...SYSTEM_FOLDERS])
      .map((folder) => paths.anchor(folder, name))
      .find(isProgram);

  const bash = find("bash");
  const sh = find("/bin/sh") ?? find("sh");
  const shell = wantedShell === undefined ? (bash ?? sh) : find(wantedShell);
  const isSlow = sh === undefined || process.platform === "darwin" || isBash(realpathSync.native(sh));
  return {
    shell,
    shellName: shell ?? wantedShell ?? "sh",
    sh: (isSlow ? (find("dash") ?? bash) : undefined) ?? sh ?? "/bin/sh",
    bash,
    setsid: find("setsid"),
    // The system's own first: one on PATH may be a version manager's script.
    perl: find("/usr/bin/perl") ?? find("perl"),
  };
}

/** False if Node's permission model forbids it. File calls then do without the programs that only help them. */
export function mayStartPrograms(): boolean {
  return (process as { permission?: { has(scope: string): boolean } }).permission?.has("child") ?? true;
}

export function isBash(program: string): boolean {
  return /\/r?bash[^/]*$/.test(program);
}

/** The start of a shell's command line. bash reads ~/.bashrc when it believes that sshd has started it. */
export function invoke(shell: string): [string, ...string[]] {
  return isBash(shell) ? [shell, "--norc"] : [shell];
}

function isProgram(path: string): boolean {
  try {
    accessSync(native(path), constants.X_OK);
    return statSync(native(path)).isFile();
  } catch {
    return false;
  }
}
