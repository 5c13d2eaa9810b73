import { accessSync, constants, realpathSync, statSync } from "node:fs";
import { fsPath, paths } from "../files/fs-path.ts";
import type { ProcessSnapshot } from "../process-snapshot.ts";

const SYSTEM_FOLDERS = ["/usr/local/bin", "/usr/bin", "/bin"];

/** The programs that an env needs, by absolute path, so that no command's PATH can hide them. */
export interface Programs {
  /** The shell that runs commands given as text, or `undefined` if it was not found. */
  shell: string | undefined;
  /** For messages: the path of `shell`, or the name that was searched for in vain. */
  shellName: string;
  /** The shell for keepers and launchers: the system's sh, or dash if sh is bash, which starts much slower. */
  sh: string;
  bash: string | undefined;
  setsid: string | undefined;
  perl: string | undefined;
}

export function findPrograms(wantedShell: string | undefined, { variables, cwd }: ProcessSnapshot): Programs {
  // Skip relative PATH entries: a file in the current folder could otherwise replace the shell.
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
    // Prefer the system's perl: the one on PATH may be a version manager's wrapper script.
    perl: find("/usr/bin/perl") ?? find("perl"),
  };
}

/** False if Node's permission model forbids child processes. File operations then skip their optional helpers. */
export function mayStartPrograms(): boolean {
  return (process as { permission?: { has(scope: string): boolean } }).permission?.has("child") ?? true;
}

export function isBash(program: string): boolean {
  return /\/r?bash[^/]*$/.test(program);
}

/** The first words of a shell's argv. Without `--norc`, bash reads ~/.bashrc if it seems to be started by sshd. */
export function shellArgv(shell: string): [string, ...string[]] {
  return isBash(shell) ? [shell, "--norc"] : [shell];
}

function isProgram(path: string): boolean {
  try {
    accessSync(fsPath(path), constants.X_OK);
    return statSync(fsPath(path)).isFile();
  } catch {
    return false;
  }
}
