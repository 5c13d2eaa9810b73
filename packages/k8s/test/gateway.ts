import { once } from "node:events";
import { createServer } from "node:http";
import { request } from "node:https";
import { pipeline } from "node:stream";
import { connect } from "node:tls";
import { labCluster } from "@execenv/lab";
import { account, configOf, unique, write } from "./fixtures.ts";

/**
 * Stands before the lab's API server as `kubectl proxy` would, and lets a test see and disturb requests.
 * `onRequest` may answer by itself, as may `onUpgrade`, and `onResponse` may hold an answer back or end it. They then return true.
 * `onUpgrade` may also change the request's `url`.
 */
export async function startGateway({ onTestFinished }, { onRequest, onUpgrade, onResponse, protocol } = {}) {
  const { cluster, user } = await account();
  const to = {
    host: "127.0.0.1",
    port: labCluster().port,
    ca: Buffer.from(cluster["certificate-authority-data"], "base64"),
  };
  const authorized = (headers) => ({ ...headers, authorization: `Bearer ${user.token}` });
  const seen = [];
  const protocols = new Set();
  const sockets = new Set();

  async function relay(incoming, response) {
    const { method, url: path, headers } = incoming;
    seen.push(`${method} ${path}`);
    const body = Buffer.concat(await incoming.toArray());
    if (await onRequest?.(incoming, response)) return;
    const upstream = request({ ...to, method, path, headers: authorized(headers), agent: false });
    const [answer] = await once(upstream.end(body), "response");
    if (await onResponse?.(incoming, response)) return void answer.destroy();
    response.writeHead(answer.statusCode, answer.headers).flushHeaders();
    pipeline(answer, response, () => {});
  }

  const server = createServer({ noDelay: true }, (incoming, response) => {
    relay(incoming, response).catch(() => response.destroy());
  });
  server.on("connection", (socket) => sockets.add(socket));
  server.on("upgrade", (incoming, socket) => {
    seen.push(`GET ${incoming.url}`);
    if (onUpgrade?.(incoming, socket)) return;
    const { url, headers } = incoming;
    const offered = { ...authorized(headers), ...(protocol && { "sec-websocket-protocol": protocol }) };
    const upstream = connect(to).setNoDelay();
    const lines = [`GET ${url} HTTP/1.1`, ...Object.entries(offered).map((header) => header.join(": "))];
    upstream.write(`${lines.join("\r\n")}\r\n\r\n`);
    upstream.once("data", (head) => protocols.add(/sec-websocket-protocol: (\S+)/i.exec(head)?.[1]));
    pipeline(socket, upstream, socket, () => {});
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => {
    server.close();
    for (const socket of sockets) socket.destroy();
  });
  const kubeconfig = write(unique(), configOf({ server: `http://127.0.0.1:${server.address().port}` }, {}));
  return { kubeconfig, seen, protocols };
}

export const isPodCreation = ({ method, url }) => method === "POST" && url.includes("/pods");
export const isWatch = ({ url }) => url.includes("watch=true");
