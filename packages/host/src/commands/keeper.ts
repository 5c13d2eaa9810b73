import type { ChildProcess } from "node:child_process";
import type { Socket } from "node:net";
import { readProcessStat } from "../procfs.ts";
import { DESCRIPTORS, type Launcher, spawnShell } from "./launcher.ts";
import { LineReader } from "./line-reader.ts";
import { openPipe } from "./open-pipe.ts";
import type { LauncherKind } from "./plan.ts";
import { shellArgv } from "./programs.ts";
import { KEEPER_SCRIPT, LAUNCHER_SCRIPT } from "./scripts.generated.ts";

/**
 * A long-lived shell on Linux that runs one launcher at a time, starting each before its command is known. Unlike Node
 * as a command's parent, it provides real pipes, reports death by a real-time signal (Node reports exit 0), shields
 * Node from `kill $PPID`, and forks at a cost that does not grow with Node's heap.
 */
export class Keeper {
  /** Resolves when the shell has ended and been reaped. */
  readonly ended: Promise<void>;
  readonly #child: ChildProcess;
  readonly #stdin: Socket;
  readonly #stdout: Socket;
  readonly #lines: LineReader;

  static async start(kind: LauncherKind, setsid: string): Promise<Keeper> {
    const shell = shellArgv(kind.shell);
    const argv = [...shell, "-c", KEEPER_SCRIPT, "execenv", setsid, ...shell, "-s"] as const;
    return new Keeper(await spawnShell(argv, kind));
  }

  private constructor(child: ChildProcess) {
    this.#child = child;
    this.#stdin = (child.stdin as Socket).unref();
    this.#stdout = child.stdout as Socket;
    this.#lines = new LineReader(this.#stdout);
    this.ended = new Promise((resolve) => child.on("exit", () => resolve()));
    child.unref();
    this.prepare();
  }

  /** Starts the next launcher. An idle launcher does not keep Node's event loop alive. */
  prepare(): void {
    this.#stdout.unref();
    this.#stdin.write(`next-launcher\n${LAUNCHER_SCRIPT}open_pipes\n`);
  }

  /** Returns the launcher that `prepare` started, or `undefined` if it died. Calls `onFree` when its command exits. */
  async takeLauncher(onFree: () => void): Promise<Launcher | undefined> {
    this.#stdout.ref();
    const pid = await this.#readNumberAfter("ready");
    // The "ready" line may be stale: the keeper or the launcher may have been killed since, and the pid reused.
    const stat = pid === undefined ? undefined : readProcessStat(pid);
    if (pid === undefined || !stat || stat.parent !== this.#child.pid) return undefined;
    let isKeeperBusy = true;
    return {
      pid,
      startTime: stat.startTime,
      takePipe: (name) => openPipe(`/proc/${pid}/fd/${DESCRIPTORS[name]}`, name === "stdout" || name === "stderr"),
      run: (request) => {
        this.#stdin.write(request);
        return this.#lines.next();
      },
      exitCode: async () => {
        const exitCode = await this.#readNumberAfter("exit");
        isKeeperBusy = false;
        if (exitCode === undefined) this.close();
        else onFree();
        return exitCode;
      },
      discard: () => {
        if (isKeeperBusy) this.close();
      },
    };
  }

  /** Closes the keeper's stdin, which makes it and any idle launcher exit. The same happens when Node dies. */
  close(): void {
    this.#stdin.destroy();
    this.#stdout.destroy();
  }

  /** For a keeper that `close` cannot end: it was stopped by SIGSTOP, or its command is still running. */
  kill(): void {
    this.#child.kill("SIGKILL");
  }

  async #readNumberAfter(label: string): Promise<number | undefined> {
    const [word, value] = (await this.#lines.next())?.split(" ") ?? [];
    return word === label ? Number(value) : undefined;
  }
}
