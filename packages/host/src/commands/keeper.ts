import type { ChildProcess } from "node:child_process";
import type { Socket } from "node:net";
import { readProcessStat } from "../procfs.ts";
import { DESCRIPTORS, type Launcher, spawnShell } from "./launcher.ts";
import { openPipe } from "./open-pipe.ts";
import type { LauncherKind } from "./plan.ts";
import { invoke } from "./programs.ts";
import { Replies } from "./replies.ts";
import { KEEPER_SCRIPT, LAUNCHER_SCRIPT } from "./scripts.generated.ts";

/**
 * A long-lived shell on Linux that starts launchers one after another, each ahead of its command. As the parent of a
 * command it does what Node cannot: it provides real pipes, reports a death by a real-time signal (Node says exit 0),
 * is what `kill $PPID` hits, and forks at a cost that does not grow with Node's heap.
 */
export class Keeper {
  /** Resolves when the shell has ended and been reaped. */
  readonly ended: Promise<void>;
  readonly #child: ChildProcess;
  readonly #orders: Socket;
  readonly #answers: Socket;
  readonly #replies: Replies;

  static async start(kind: LauncherKind, setsid: string): Promise<Keeper> {
    const shell = invoke(kind.shell);
    const argv = [...shell, "-c", KEEPER_SCRIPT, "execenv", setsid, ...shell, "-s"] as const;
    return new Keeper(await spawnShell(argv, kind));
  }

  private constructor(child: ChildProcess) {
    this.#child = child;
    this.#orders = (child.stdin as Socket).unref();
    this.#answers = child.stdout as Socket;
    this.#replies = new Replies(this.#answers);
    this.ended = new Promise((resolve) => child.on("exit", () => resolve()));
    child.unref();
    this.prepare();
  }

  /** Starts the next launcher. Until that is taken, nothing here keeps Node alive. */
  prepare(): void {
    this.#answers.unref();
    this.#orders.write(`next-launcher\n${LAUNCHER_SCRIPT}open_pipes\n`);
  }

  /** The launcher that `prepare` started, unless it has died. `onFree` is called when its command has exited. */
  async takeLauncher(onFree: () => void): Promise<Launcher | undefined> {
    this.#answers.ref();
    const pid = await this.#nextNumber("ready");
    // The answer may be old: either shell may have been killed since, and the pid may be a stranger's by now.
    const stat = pid === undefined ? undefined : readProcessStat(pid);
    if (pid === undefined || !stat || stat.parent !== this.#child.pid) return undefined;
    let isOurs = true;
    return {
      pid,
      start: stat.start,
      takePipe: (name) => openPipe(`/proc/${pid}/fd/${DESCRIPTORS[name]}`, name === "stdout" || name === "stderr"),
      run: (request) => {
        this.#orders.write(request);
        return this.#replies.next();
      },
      exitCode: async () => {
        const exitCode = await this.#nextNumber("exit");
        isOurs = false;
        if (exitCode === undefined) this.close();
        else onFree();
        return exitCode;
      },
      discard: () => {
        if (isOurs) this.close();
      },
    };
  }

  /** The shell and an unused launcher end when their input does, as they do when Node dies. */
  close(): void {
    this.#orders.destroy();
    this.#answers.destroy();
  }

  /** Ends a shell that a command has stopped, or that waits for a command which does not end. */
  kill(): void {
    this.#child.kill("SIGKILL");
  }

  async #nextNumber(label: string): Promise<number | undefined> {
    const [word, value] = (await this.#replies.next())?.split(" ") ?? [];
    return word === label ? Number(value) : undefined;
  }
}
