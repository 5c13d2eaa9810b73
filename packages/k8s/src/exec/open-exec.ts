import { onAbort } from "@execenv/core/adapter";
import { type ClientOptions, WebSocket } from "ws";
import type { Api } from "../cluster/api.ts";
import { describePod, podPath, type Target } from "../pod/address.ts";
import { ExecChannel, PROTOCOLS } from "./channel.ts";
import type { HeartbeatOptions } from "./heartbeat.ts";

/** Starts `argv` in the container, which is addressed by name only. The SDK's `Exec` has no back-pressure or pings. */
export function openExec(
  api: Api,
  target: Target,
  argv: readonly string[],
  heartbeat: HeartbeatOptions,
  abortSignal?: AbortSignal,
  terminal: boolean = false,
): Promise<ExecChannel> {
  const query = new URLSearchParams({ container: target.container, stdin: "true", stdout: "true" });
  query.set(terminal ? "tty" : "stderr", "true");
  for (const word of argv) query.append("command", word);
  const path = `${podPath(target)}/exec?${query.toString()}`;
  return api.send({ action: `exec in ${describePod(target)}`, path, abortSignal }, (url, credentials, signal) => {
    const socket = new WebSocket(url, [...PROTOCOLS], { ...(credentials as ClientOptions), perMessageDeflate: false });
    onAbort(signal, () => socket.terminate());
    return new Promise((resolve, reject) => {
      socket.on("error", reject);
      socket.on("unexpected-response", (_, response) => {
        response.on("close", () => socket.terminate());
        reject(response);
      });
      // Create the channel synchronously, because output can arrive in the same packet as the handshake.
      socket.on("open", () => resolve(new ExecChannel(socket, heartbeat)));
    });
  });
}
