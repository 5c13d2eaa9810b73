import type { Socket } from "node:net";
import { Slots } from "@execenv/core/adapter";
import type { Guest, Launched, TerminalSize } from "../guest.ts";
import { RpcError } from "./connect.ts";
import { type EndEvent, endEventOf } from "./end-event.ts";
import { Output } from "./output.ts";

/** What a client asked to run. */
export interface ProcessConfig {
  cmd?: string;
  args?: string[];
  envs?: Record<string, string>;
  cwd?: string;
}

/** A command that envd has started. */
export class Process {
  readonly pid: number;
  readonly hasTerminal: boolean;
  readonly output: Output;
  readonly ended: Promise<EndEvent>;
  readonly #guest: Guest;
  #stdin: Socket | undefined;
  readonly #inputLock: Slots = new Slots(1);
  #stopWaitingForPipes = () => {};

  constructor(guest: Guest, { pid, stdin, stdout, stderr }: Launched, hasTerminal: boolean) {
    this.pid = pid;
    this.hasTerminal = hasTerminal;
    this.output = new Output({ stdout, stderr }, hasTerminal);
    this.#guest = guest;
    this.#stdin = stdin;
    const signalled = new Promise<void>((resolve) => (this.#stopWaitingForPipes = resolve));
    // If the sandbox is gone, no wait status ever comes, but the pipes must still be closed.
    const status = Promise.race([this.output.closed, signalled]).then(() => guest.reap(pid));
    this.ended = Promise.race([status, guest.ended.then(() => 9)]).then((waitStatus) => {
      this.output.close();
      stdin?.destroy();
      return endEventOf(waitStatus);
    });
  }

  /** Signals the process, but not its children. Its exit is then reported even if a child still holds its pipes. */
  async signal(name: "TERM" | "KILL"): Promise<void> {
    const sent = this.#guest.signal(this.pid, name);
    this.#stopWaitingForPipes();
    await sent;
  }

  /** Settles when the pipe has taken every byte. */
  write(bytes: Buffer): Promise<void> {
    return this.#inputLock.run(async () => {
      const stdin = this.#stdin;
      if (stdin === undefined) throw new RpcError("internal", "error writing to stdin: stdin not enabled or closed");
      const failure = await new Promise((resolve) => stdin.write(bytes, resolve));
      if (!failure && !stdin.destroyed) return;
      const reason = stdin.errored ? "broken pipe" : "file already closed";
      throw new RpcError("internal", `error writing to stdin of process '${this.pid}': write |1: ${reason}`);
    });
  }

  resize(size: TerminalSize): Promise<void> {
    return this.#guest.resize(this.pid, size);
  }

  closeStdin(): Promise<void> {
    return this.#inputLock.run(() => {
      this.#stdin?.destroy();
      this.#stdin = undefined;
    });
  }
}
