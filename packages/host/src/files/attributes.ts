import type { ChildProcess } from "node:child_process";
import { statSync } from "node:fs";
import type { Socket } from "node:net";
import { encodeName, settledWithin } from "@execenv/core/adapter";
import { mayStartPrograms } from "../commands/programs.ts";
import { ATTRIBUTES_SCRIPT } from "../commands/scripts.generated.ts";
import { startHelper } from "../start-helper.ts";
import { EXACT } from "./info.ts";
import { paths } from "./native-path.ts";
import { pathOfPinned } from "./pin.ts";

/** A command may have stopped the helper. */
const ANSWER_LIMIT_MS = 5000;

interface Helper {
  child: ChildProcess;
  user: number | undefined;
  /** In the order of the requests. */
  waiting: ((isSame: boolean) => void)[];
  ended: Promise<void>;
}

/**
 * Gives a stage the ACL and extended attributes of the file that it will replace. A small perl process makes the system
 * calls, and stays, since starting a program would take ten times as long as a small write. Without perl, none are seen.
 */
export class Attributes {
  readonly #perl: string | undefined;
  #helper: Helper | undefined;

  constructor(perl: string | undefined) {
    this.#perl = process.platform === "linux" && mayStartPrograms() ? perl : undefined;
  }

  /** False also if that could not be found out. */
  areSame(file: string, stage: string): Promise<boolean> {
    return this.#ask("compare", file, stage);
  }

  /** Says whether it has copied all. An ACL also sets the stage's permissions. */
  copy(file: string, stage: string): Promise<boolean> {
    return this.#ask("copy", file, stage);
  }

  async close(): Promise<void> {
    const helper = this.#helper;
    this.#helper = undefined;
    helper?.child.ref();
    helper?.child.kill("SIGKILL");
    await helper?.ended;
  }

  async #ask(action: string, file: string, stage: string): Promise<boolean> {
    if (this.#perl === undefined) return true;
    // One from before `process.setuid` must not serve after it.
    if (this.#helper?.user !== process.geteuid?.()) this.#helper?.child.stdin?.end();
    if (!this.#helper?.child.stdin?.writable) this.#helper = start(this.#perl);
    if (!this.#helper) return false;
    const { child, waiting } = this.#helper;
    const words = locate(file, stage).map((word) => encodeName(word).toString("hex"));
    const answer = new Promise<boolean>((resolve) => waiting.push(resolve));
    child.stdin?.write(`${action} ${words.join(" ")}\n`);
    // Until the answer, this wait's timer keeps Node alive.
    if (await settledWithin(answer, ANSWER_LIMIT_MS)) return answer;
    child.stdin?.destroy();
    child.kill("SIGKILL");
    return false;
  }
}

function start(perl: string): Helper | undefined {
  const child = startHelper([perl, "-e", ATTRIBUTES_SCRIPT], {}, "pipe");
  if (!child) return undefined;
  const waiting: Helper["waiting"] = [];
  child.unref();
  for (const socket of [child.stdin, child.stdout]) (socket as Socket | null)?.on("error", () => {}).unref();
  child.stdout?.on("data", (answers: Buffer) => {
    for (const answer of answers.toString()) waiting.shift()?.(answer === "y");
  });
  const ended = new Promise<void>((resolve) => {
    const onEnd = (): void => {
      child.stdin?.destroy();
      for (const answer of waiting.splice(0)) answer(false);
      resolve();
    };
    child.on("error", onEnd).on("exit", onEnd);
  });
  return { child, user: process.geteuid?.(), waiting, ended };
}

/**
 * The paths of a request. The helper cannot always use this process's descriptors, as after `process.setuid`. So it
 * enters a pinned folder by its path, and checks by device and inode that it is the same one.
 */
function locate(file: string, stage: string): string[] {
  const pinned = paths.parent(file);
  const folder = pathOfPinned(pinned);
  if (folder === undefined) return [file, stage];
  const { dev, ino } = statSync(pinned, EXACT);
  return [paths.name(file), paths.name(stage), folder, `${dev}:${ino}`];
}
