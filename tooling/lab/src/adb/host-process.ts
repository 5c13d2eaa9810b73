import type { ChildProcess } from "node:child_process";
import { fileURLToPath } from "node:url";
import { Slots } from "@execenv/core/adapter";
import { type Box, spawnNodeIn } from "../boxes/box.ts";
import type { Message } from "./main.ts";

const MAIN = fileURLToPath(new URL("../../dist/adb/main.js", import.meta.url));

/** The process that runs a server and its devices. It answers one message at a time. */
export class HostProcess {
  readonly #child: ChildProcess;
  readonly #ended: Promise<{ error: string }>;
  readonly #lock: Slots = new Slots(1);

  constructor(box: Box) {
    this.#child = spawnNodeIn(box, [MAIN], { network: false }).on("error", () => {});
    const error = "its process has ended. Is it built? Run: npm run build -w tooling/lab";
    this.#ended = new Promise((resolve) => this.#child.on("exit", () => resolve({ error })));
    this.#child.unref();
  }

  ask<Answer>(message: Message): Promise<Answer> {
    return this.#lock.run(() => this.#exchange(message)) as Promise<Answer>;
  }

  async #exchange(message: Message): Promise<unknown> {
    const reply = new Promise<{ value?: unknown; error?: string }>((resolve) => this.#child.once("message", resolve));
    this.#child.ref();
    this.#child.channel?.ref();
    this.#child.send(message);
    const answer = await Promise.race([reply, this.#ended]);
    this.#child.unref();
    this.#child.channel?.unref();
    if (answer.error !== undefined) throw new Error(`The lab's adb failed: ${answer.error}`);
    return "value" in answer ? answer.value : undefined;
  }
}
