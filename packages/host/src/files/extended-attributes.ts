import type { ChildProcess } from "node:child_process";
import { statSync } from "node:fs";
import type { Socket } from "node:net";
import { encodeName, settledWithin } from "@execenv/core/adapter";
import { mayStartPrograms } from "../commands/programs.ts";
import { ATTRIBUTES_SCRIPT } from "../commands/scripts.generated.ts";
import { trySpawnDetached } from "../spawn-detached.ts";
import { paths } from "./fs-path.ts";
import { BIGINT_STATS } from "./info.ts";
import { realPathOfPinned } from "./pin.ts";

/** The perl process may never respond, for example if a command has sent it SIGSTOP. */
const RESPONSE_TIMEOUT_MS = 5000;

interface PerlProcess {
  child: ChildProcess;
  user: number | undefined;
  /** The callbacks of pending requests, oldest first. */
  pending: ((isSame: boolean) => void)[];
  ended: Promise<void>;
}

/**
 * Copies a file's ACL and extended attributes to the staging file that will replace it. A long-lived perl process makes
 * the system calls, since starting one per write would be ten times slower. Without perl, attributes are ignored.
 */
export class ExtendedAttributes {
  readonly #perl: string | undefined;
  #process: PerlProcess | undefined;

  constructor(perl: string | undefined) {
    this.#perl = process.platform === "linux" && mayStartPrograms() ? perl : undefined;
  }

  /** Whether both files have the same attributes. Also false if the comparison fails. */
  areSame(file: string, stagingFile: string): Promise<boolean> {
    return this.#request("compare", file, stagingFile);
  }

  /** Returns whether all attributes were copied. Copying an ACL also changes the staging file's permissions. */
  copy(file: string, stagingFile: string): Promise<boolean> {
    return this.#request("copy", file, stagingFile);
  }

  async close(): Promise<void> {
    const perlProcess = this.#process;
    this.#process = undefined;
    perlProcess?.child.ref();
    perlProcess?.child.kill("SIGKILL");
    await perlProcess?.ended;
  }

  async #request(action: string, file: string, stagingFile: string): Promise<boolean> {
    if (this.#perl === undefined) return true;
    // Replace a perl process that was started before `process.setuid`, since it still runs as the old user.
    if (this.#process?.user !== process.geteuid?.()) this.#process?.child.stdin?.end();
    if (!this.#process?.child.stdin?.writable) this.#process = startPerl(this.#perl);
    if (!this.#process) return false;
    const { child, pending } = this.#process;
    const words = pathArguments(file, stagingFile).map((word) => encodeName(word).toString("hex"));
    const response = new Promise<boolean>((resolve) => pending.push(resolve));
    child.stdin?.write(`${action} ${words.join(" ")}\n`);
    // The perl process is unref'd, so this timer is what keeps the event loop alive until the response.
    if (await settledWithin(response, RESPONSE_TIMEOUT_MS)) return response;
    child.stdin?.destroy();
    child.kill("SIGKILL");
    return false;
  }
}

function startPerl(perl: string): PerlProcess | undefined {
  const child = trySpawnDetached([perl, "-e", ATTRIBUTES_SCRIPT], {}, "pipe");
  if (!child) return undefined;
  const pending: PerlProcess["pending"] = [];
  child.unref();
  for (const socket of [child.stdin, child.stdout]) (socket as Socket | null)?.on("error", () => {}).unref();
  child.stdout?.on("data", (responses: Buffer) => {
    for (const response of responses.toString()) pending.shift()?.(response === "y");
  });
  const ended = new Promise<void>((resolve) => {
    const onEnd = (): void => {
      child.stdin?.destroy();
      for (const respond of pending.splice(0)) respond(false);
      resolve();
    };
    child.on("error", onEnd).on("exit", onEnd);
  });
  return { child, user: process.geteuid?.(), pending, ended };
}

/**
 * Builds a request's path arguments. perl cannot always open our /proc/PID/fd paths, as after `process.setuid`. So it
 * gets the real path of a pinned folder, with a device and inode number to verify that it is the same folder.
 */
function pathArguments(file: string, stagingFile: string): string[] {
  const pinned = paths.parent(file);
  const folder = realPathOfPinned(pinned);
  if (folder === undefined) return [file, stagingFile];
  const { dev, ino } = statSync(pinned, BIGINT_STATS);
  return [paths.name(file), paths.name(stagingFile), folder, `${dev}:${ino}`];
}
