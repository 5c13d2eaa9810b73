import { once } from "node:events";
import type { Socket } from "node:net";
import type { TerminalSize } from "@execenv/core";
import { spawnProgram, type TerminalChannel } from "@execenv/core/adapter";
import { PTY_RELAY_SCRIPT } from "../commands/scripts.generated.ts";

/** What pty-relay.cjs starts. It goes as a message, so that none of it is in the process list. */
interface RelayOrder {
  library: string;
  argv: readonly string[];
  env: Record<string, string>;
  size: TerminalSize;
}

/** Starts a program in a new terminal, which a small Node process holds and which closes when this process ends. */
export async function openRelay(order: RelayOrder): Promise<TerminalChannel> {
  const relay = spawnProgram(process.execPath, ["-e", PTY_RELAY_SCRIPT], {
    cwd: "/",
    env: { ELECTRON_RUN_AS_NODE: "1" },
    // In a session of its own, which a Ctrl-C in the client's terminal does not reach.
    detached: true,
    stdio: ["ignore", "ignore", "pipe", "pipe", "ipc"],
  });
  await once(relay, "spawn");
  relay.on("error", () => {});
  const bytes = (relay.stdio[3] as Socket).on("error", () => {});
  let complaints = "";
  relay.stderr?.on("data", (chunk: Buffer) => (complaints += chunk.toString()));
  const resizes: (() => void)[] = [];
  relay.on("message", () => resizes.shift()?.());
  relay.send(order);
  const exited = Promise.all([once(relay, "exit"), once(relay.stderr as Socket, "close")]).then(([[status]]) => {
    const crash = /^\w*Error: (.*)/m.exec(complaints)?.[1];
    if (crash !== undefined) throw new Error(crash);
    return (status as number | null) ?? undefined;
  });
  return {
    stdin: bytes,
    stdout: bytes,
    exited,
    resize: (size) =>
      new Promise((resolve) => {
        resizes.push(resolve);
        relay.send(size);
      }),
    close() {
      bytes.destroy();
      relay.kill("SIGKILL");
    },
  };
}
