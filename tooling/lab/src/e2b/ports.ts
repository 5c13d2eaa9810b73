import { once } from "node:events";
import { request as httpRequest, type IncomingMessage } from "node:http";
import { Duplex } from "node:stream";
import { pipeline } from "node:stream/promises";
import type { Guest } from "./guest.ts";
import type { Exchange } from "./http.ts";

/** Relays stdin and stdout to a port until either side closes. The server itself cannot reach a sandbox's network. */
const RELAY = 'exec 3<>"/dev/tcp/127.0.0.1/$1" || exit; cat <&3 & reader=$!; exec >&-; cat >&3; kill "$reader"';

/** Forwards a request to a port on the sandbox's loopback. Rejects if nothing answers there. */
export async function forwardToPort(guest: Guest, port: number, exchange: Exchange): Promise<void> {
  const { pid, stdin, stdout, stderr } = await guest.launch({
    argv: ["/usr/bin/bash", "-c", RELAY, "relay", String(port)],
    variables: { PATH: "/usr/bin" },
    cwd: "/",
    user: { uid: 0, gid: 0, groups: [] },
    stdin: true,
    terminal: undefined,
  });
  void guest.reap(pid);
  const { request, response } = exchange;
  response.on("close", () => [stdin, stdout, stderr].map((pipe) => pipe?.destroy()));
  const connection = Duplex.from({ readable: stdout, writable: stdin });
  const { method, url: path, headers } = request;
  const onward = httpRequest({ method, path, headers, createConnection: () => connection });
  onward.on("error", () => {}).end(await exchange.body());
  const [answer] = (await once(onward, "response")) as [IncomingMessage];
  await pipeline(answer, response.writeHead(answer.statusCode ?? 502, answer.headers));
}
