import type { Socket } from "node:net";
import { setImmediate as nextLoopIteration } from "node:timers/promises";
import type { CommandListener, CommandRequest } from "@execenv/core/adapter";
import type { Launcher } from "./launcher.ts";

/** Node's ends of one command's pipes. */
export class CommandPipes {
  /** Resolves to false when the output closes, or to true if child processes still have it open at `detach`. */
  readonly outputOpen: Promise<boolean>;
  #resolveOutputOpen: (outputOpen: boolean) => void = () => {};
  readonly #outputs: Set<Socket> = new Set();
  readonly #held: Set<Socket>;
  #stdin: Socket | undefined;
  #text: Socket | undefined;
  #detaching: boolean = false;

  /** `detach` adds pipes that child processes still have open to `held`. The env closes them when it is destroyed. */
  constructor(held: Set<Socket>) {
    this.#held = held;
    this.outputOpen = new Promise((resolve) => (this.#resolveOutputOpen = resolve));
  }

  async connect(
    launcher: Launcher,
    request: CommandRequest,
    longText: Buffer | undefined,
    listener: CommandListener,
  ): Promise<void> {
    for (const stream of request.mergeStderr ? (["stdout"] as const) : (["stdout", "stderr"] as const)) {
      const output = await launcher.takePipe(stream);
      const onEnd = (): void => {
        this.#held.delete(output);
        if (this.#outputs.delete(output) && this.#outputs.size === 0) this.#resolveOutputOpen(false);
      };
      this.#outputs.add(output);
      output.on("data", (data: Buffer) => listener.output(stream, data));
      output.on("end", onEnd).on("close", onEnd);
    }
    if (longText) this.#text = writeAndClose(await launcher.takePipe("text"), longText);
    if (request.stdin === "pipe") this.#stdin = await launcher.takePipe("stdin");
    else if (request.stdin) this.#stdin = writeAndClose(await launcher.takePipe("stdin"), request.stdin);
  }

  setPaused(paused: boolean): void {
    for (const output of this.#outputs) {
      if (paused && !this.#detaching) output.pause();
      else output.resume();
    }
  }

  /** Delivers the buffered output, then keeps reading and discarding so that child processes get no SIGPIPE. */
  async detach(): Promise<void> {
    this.#detaching = true;
    this.setPaused(false);
    // The event loop polls for I/O between two `setImmediate` calls, and one poll reads a full pipe buffer.
    await nextLoopIteration();
    await nextLoopIteration();
    for (const output of this.#outputs) this.#held.add(output.removeAllListeners("data").unref().resume());
    this.#resolveOutputOpen(this.#outputs.size > 0);
  }

  /** Never rejects: a write fails only if the command has closed its stdin, and the data is then dropped. */
  write(data: Uint8Array): Promise<void> {
    return new Promise((resolve) => (this.#stdin ? this.#stdin.write(data, () => resolve()) : resolve()));
  }

  closeInput(): void {
    this.#stdin?.destroy();
  }

  /** Closes all pipes except those that `detach` moved to `held`. */
  close(): void {
    for (const pipe of [this.#stdin, this.#text, ...this.#outputs]) if (pipe && !this.#held.has(pipe)) pipe.destroy();
  }
}

/** Writes the data and closes the pipe. `Socket.end` would attempt a half-close, which pipes do not support. */
function writeAndClose(pipe: Socket, data: Uint8Array): Socket {
  pipe.write(data, () => pipe.destroy());
  return pipe;
}
