import { once } from "node:events";
import type { Socket } from "node:net";
import type { TerminalSize } from "@execenv/core";
import { spawnProgram, type TerminalChannel } from "@execenv/core/adapter";
import { PTY_RELAY_SCRIPT } from "../commands/scripts.generated.ts";

/** What pty-relay.cjs should start. It is sent as an IPC message, so that none of it appears in the process list. */
interface RelayRequest {
  library: string;
  argv: readonly string[];
  env: Record<string, string>;
  size: TerminalSize;
}

/** Starts a program in a new terminal, owned by a helper Node process. It closes when this process exits. */
export async function openRelay(request: RelayRequest): Promise<TerminalChannel> {
  const relay = spawnProgram(process.execPath, ["-e", PTY_RELAY_SCRIPT], {
    cwd: "/",
    env: { ELECTRON_RUN_AS_NODE: "1" },
    // A new POSIX session, so that a Ctrl-C in the client's own terminal does not reach the relay.
    detached: true,
    stdio: ["ignore", "ignore", "pipe", "pipe", "ipc"],
  });
  await once(relay, "spawn");
  relay.on("error", () => {});
  const bytes = (relay.stdio[3] as Socket).on("error", () => {});
  let stderr = "";
  relay.stderr?.on("data", (chunk: Buffer) => (stderr += chunk.toString()));
  const pendingResizes: (() => void)[] = [];
  relay.on("message", () => pendingResizes.shift()?.());
  relay.send(request);
  const exited = Promise.all([once(relay, "exit"), once(relay.stderr as Socket, "close")]).then(([[status]]) => {
    const crash = /^\w*Error: (.*)/m.exec(stderr)?.[1];
    if (crash !== undefined) throw new Error(crash);
    return (status as number | null) ?? undefined;
  });
  return {
    stdin: bytes,
    stdout: bytes,
    exited,
    resize: (size) =>
      new Promise((resolve) => {
        pendingResizes.push(resolve);
        relay.send(size);
      }),
    close() {
      bytes.destroy();
      relay.kill("SIGKILL");
    },
  };
}
