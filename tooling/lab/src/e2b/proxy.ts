import type { Account } from "./api/account.ts";
import { serveEnvd } from "./envd/routes.ts";
import { type Exchange, header, sendJson, sendText } from "./http.ts";

const ENVD_PORT = 49_983;

export function isForSandbox(exchange: Exchange): boolean {
  return (header(exchange, "e2b-sandbox-id") ?? header(exchange, "e2b-sandbox-port")) !== undefined;
}

/** What stands between a client and envd. It knows nothing of Connect, so its errors are plain JSON even to an RPC. */
export async function serveProxy(account: Account, exchange: Exchange): Promise<void> {
  const sandboxId = header(exchange, "e2b-sandbox-id");
  const portText = header(exchange, "e2b-sandbox-port");
  if (sandboxId === undefined || portText === undefined) return sendText(exchange, 400, "missing header");
  if (!/^\d+$/.test(portText)) return sendText(exchange, 400, "Invalid sandbox port");
  if (!/^[a-z0-9]+$/.test(sandboxId)) return sendText(exchange, 400, "Invalid sandbox ID");

  const sandbox = account.find(sandboxId);
  if (sandbox?.state !== "running") {
    return sendJson(exchange, 502, { sandboxId, message: "The sandbox was not found", code: 502 });
  }
  const port = Number(portText);
  const { response } = exchange;
  function cutOff(): void {
    if (response.headersSent) response.destroy();
    sendJson(exchange, 502, { sandboxId, message: "The sandbox is running but port is not open", port, code: 502 });
  }
  if (port !== ENVD_PORT) return cutOff();

  sandbox.connections.add(cutOff);
  response.on("close", () => sandbox.connections.delete(cutOff));
  await serveEnvd(sandbox.envd, exchange);
}
