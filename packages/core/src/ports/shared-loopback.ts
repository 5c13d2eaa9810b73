import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { type AddressInfo, createServer } from "node:net";
import type { Duplex } from "node:stream";
import { settledWithin } from "../timer.ts";

/** The test waits this long only if another program listens on the same port on the target, and sends nothing. */
const TIMEOUT_MS = 3000;

/**
 * Whether the target's loopback is this machine's, as with SSH to localhost. It listens on a local port, and checks
 * whether the target reaches that listener on its own loopback.
 */
export async function sharesLoopback(dial: (port: number, signal: AbortSignal) => Promise<Duplex>): Promise<boolean> {
  const token = randomBytes(16).toString("hex");
  const server = createServer((socket) => socket.on("error", () => {}).end(token, () => socket.destroy()));
  await once(server.listen({ host: "127.0.0.1", port: 0, exclusive: true }), "listening");
  const controller = new AbortController();
  let stream: Duplex | undefined;
  try {
    stream = await dial((server.address() as AddressInfo).port, controller.signal);
    const matches = startsWith(stream, token);
    return (await settledWithin(matches, TIMEOUT_MS)) && (await matches);
  } catch {
    return false;
  } finally {
    controller.abort();
    stream?.destroy();
    server.close();
  }
}

async function startsWith(stream: Duplex, token: string): Promise<boolean> {
  let received = "";
  for await (const chunk of stream) {
    received += String(chunk);
    if (received.length >= token.length) break;
  }
  return received === token;
}
