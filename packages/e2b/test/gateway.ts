import { once } from "node:events";
import { createServer, request as httpRequest } from "node:http";
import { buffer } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";

/**
 * An HTTP server in front of the stand-in, for one test. It notes each request as `{ method, path, call, headers, body }`,
 * where `call` is the path's last part. `intercept(request, { answer, forward, relay, cut })` may deal with a request in
 * its own way, and then returns true.
 */
export async function startGateway(upstreamPort) {
  const gateway = { url: "", port: 0, requests: [], connections: 0, intercept: async () => false, stop };
  const server = createServer({ noDelay: true, keepAliveTimeout: 0 }, (incoming, outgoing) => {
    serve(incoming, outgoing).catch(() => outgoing.destroy());
  });

  async function serve(incoming, outgoing) {
    const { method, url, headers } = incoming;
    const path = url.replace(/\?.*/, "");
    const request = { method, path, call: path.split("/").at(-1), headers, body: await buffer(incoming) };
    gateway.requests.push(request);
    const tools = {
      answer(status, body, more = {}) {
        outgoing.writeHead(status, { "content-type": "application/json", ...more });
        outgoing.end(typeof body === "string" ? body : JSON.stringify(body));
        return true;
      },
      async forward() {
        const onward = httpRequest({ host: "127.0.0.1", port: upstreamPort, method, path: url, headers, agent: false });
        return (await once(onward.end(request.body), "response"))[0];
      },
      async relay(response) {
        outgoing.writeHead(response.statusCode, response.headers);
        await pipeline(response, outgoing);
        return true;
      },
      cut: () => Boolean(outgoing.destroy()),
    };
    if (!(await gateway.intercept(request, tools))) await tools.relay(await tools.forward());
  }

  function stop() {
    server.close().closeAllConnections();
  }

  await once(server.on("connection", () => gateway.connections++).listen(0, "127.0.0.1"), "listening");
  gateway.port = server.address().port;
  gateway.url = `http://127.0.0.1:${gateway.port}`;
  return gateway;
}

/** An `intercept` that deals with the first `times` requests for `call` in this way. */
export function firstOf(call, times, handle) {
  return (request, tools) => request.call === call && request.method === "POST" && times-- > 0 && handle(tools);
}
