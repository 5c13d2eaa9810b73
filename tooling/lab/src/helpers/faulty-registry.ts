// faulty-registry.js PORT REGISTRY_PORT: a proxy for the registry that sends only the first half of a large blob. Then
// it closes the connection: at once, or after a long silence if the repository's name starts with stalled/.
import { createServer, type IncomingMessage, request, type ServerResponse } from "node:http";
import { buffer } from "node:stream/consumers";
import { LOOPBACK } from "../network/loopback.ts";

const LARGE_BYTES = 64 * 1024;
const STALL_MS = 60_000;
const [port, registryPort] = process.argv.slice(2).map(Number);

async function answer(path: string, reply: IncomingMessage, response: ServerResponse): Promise<void> {
  const body = await buffer(reply);
  response.writeHead(reply.statusCode ?? 502, reply.headers);
  // A client that resumes the download with a range request does not get the second half either.
  const [, start = 0, size = body.length] = /(\d+)-\d+\/(\d+)/.exec(reply.headers["content-range"] ?? "") ?? [];
  if (Number(size) < LARGE_BYTES) return void response.end(body);
  response.flushHeaders();
  response.write(body.subarray(0, Math.max(0, Math.floor(Number(size) / 2) - Number(start))), () => {
    setTimeout(() => response.destroy(), path.startsWith("/v2/stalled/") ? STALL_MS : 0);
  });
}

createServer(({ method, url: path = "/", headers }, response) => {
  const fail = () => response.destroy();
  request({ host: LOOPBACK, port: registryPort, method, path, headers })
    .on("response", (reply) => void answer(path, reply, response).catch(fail))
    .on("error", fail)
    .end();
}).listen(port, LOOPBACK, () => process.send?.("ready"));
