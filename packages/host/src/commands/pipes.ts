import type { Socket } from "node:net";
import { setImmediate as nextTurn } from "node:timers/promises";
import type { CommandListener, CommandRequest } from "@execenv/core/adapter";
import type { Launcher } from "./launcher.ts";

/** Our ends of one command's pipes. */
export class Pipes {
  /** Resolves when the output has closed or been detached, and says whether children still hold it. */
  readonly outputOpen: Promise<boolean>;
  #settle: (outputOpen: boolean) => void = () => {};
  readonly #outputs: Set<Socket> = new Set();
  readonly #held: Set<Socket>;
  #stdin: Socket | undefined;
  #text: Socket | undefined;
  #detaching: boolean = false;

  /** Output that children hold after a detach is added to `held`, whose owner closes it in the end. */
  constructor(held: Set<Socket>) {
    this.#held = held;
    this.outputOpen = new Promise((resolve) => (this.#settle = resolve));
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
        if (this.#outputs.delete(output) && this.#outputs.size === 0) this.#settle(false);
      };
      this.#outputs.add(output);
      output.on("data", (data: Buffer) => listener.output(stream, data));
      output.on("end", onEnd).on("close", onEnd);
    }
    if (longText) this.#text = endWith(await launcher.takePipe("text"), longText);
    if (request.stdin === "pipe") this.#stdin = await launcher.takePipe("stdin");
    else if (request.stdin) this.#stdin = endWith(await launcher.takePipe("stdin"), request.stdin);
  }

  setPaused(paused: boolean): void {
    for (const output of this.#outputs) {
      if (paused && !this.#detaching) output.pause();
      else output.resume();
    }
  }

  /** Delivers what is in the pipes now, and from then on reads and discards, so that no child gets SIGPIPE. */
  async detach(): Promise<void> {
    this.#detaching = true;
    this.setPaused(false);
    // Between two turns the event loop polls, and then it reads more than a pipe can hold.
    await nextTurn();
    await nextTurn();
    for (const output of this.#outputs) this.#held.add(output.removeAllListeners("data").unref().resume());
    this.#settle(this.#outputs.size > 0);
  }

  /** A write fails only if the command no longer reads, and then the input is discarded. */
  write(data: Uint8Array): Promise<void> {
    return new Promise((resolve) => (this.#stdin ? this.#stdin.write(data, () => resolve()) : resolve()));
  }

  closeInput(): void {
    this.#stdin?.destroy();
  }

  /** Closes all but held output. */
  close(): void {
    for (const pipe of [this.#stdin, this.#text, ...this.#outputs]) if (pipe && !this.#held.has(pipe)) pipe.destroy();
  }
}

/** A pipe cannot be half closed, as `end` would try. */
function endWith(pipe: Socket, data: Uint8Array): Socket {
  pipe.write(data, () => pipe.destroy());
  return pipe;
}
