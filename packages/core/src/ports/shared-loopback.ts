import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { type AddressInfo, createServer } from "node:net";
import type { Duplex } from "node:stream";
import { settledWithin } from "../timer.ts";

/** Only another program that has this port on the target, and is silent, makes the test take this long. */
const ANSWER_LIMIT_MS = 3000;

/** Whether the target's loopback is this machine's, as with SSH to localhost. It has the target dial a port of ours. */
export async function sharesLoopback(dial: (port: number, cut: AbortSignal) => Promise<Duplex>): Promise<boolean> {
  const token = randomBytes(16).toString("hex");
  const server = createServer((socket) => socket.on("error", () => {}).end(token, () => socket.destroy()));
  await once(server.listen({ host: "127.0.0.1", port: 0, exclusive: true }), "listening");
  const cut = new AbortController();
  let stream: Duplex | undefined;
  try {
    stream = await dial((server.address() as AddressInfo).port, cut.signal);
    const answer = startsWith(stream, token);
    return (await settledWithin(answer, ANSWER_LIMIT_MS)) && (await answer);
  } catch {
    return false;
  } finally {
    cut.abort();
    stream?.destroy();
    server.close();
  }
}

async function startsWith(stream: Duplex, token: string): Promise<boolean> {
  let heard = "";
  for await (const chunk of stream) {
    heard += String(chunk);
    if (heard.length >= token.length) break;
  }
  return heard === token;
}
