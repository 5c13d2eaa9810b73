import type { ChildProcess } from "node:child_process";
import type { Socket } from "node:net";
import { encodeName, settledWithin, spawnProgram } from "@execenv/core/adapter";
import { mayStartPrograms } from "../commands/programs.ts";
import { ATTRIBUTES_SCRIPT } from "../commands/scripts.generated.ts";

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

  async #ask(action: string, ...paths: string[]): Promise<boolean> {
    if (this.#perl === undefined) return true;
    // One from before `process.setuid` must not serve after it.
    if (this.#helper?.user !== process.geteuid?.()) this.#helper?.child.stdin?.end();
    if (!this.#helper?.child.stdin?.writable) this.#helper = start(this.#perl);
    const { child, waiting } = this.#helper;
    const answer = new Promise<boolean>((resolve) => waiting.push(resolve));
    child.stdin?.write(`${action} ${paths.map(spell).join(" ")}\n`);
    // Until the answer, this wait's timer keeps Node alive.
    if (await settledWithin(answer, ANSWER_LIMIT_MS)) return answer;
    child.stdin?.destroy();
    child.kill("SIGKILL");
    return false;
  }
}

function start(perl: string): Helper {
  const child = spawnProgram(perl, ["-e", ATTRIBUTES_SCRIPT], {
    cwd: "/",
    env: {},
    detached: true,
    stdio: ["pipe", "pipe", "ignore"],
  });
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

/** A pinned path starts at one of this process's descriptors. */
function spell(path: string): string {
  return encodeName(path.replace(/^\/proc\/self\//, `/proc/${process.pid}/`)).toString("hex");
}
