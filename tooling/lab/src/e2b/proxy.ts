import type { Account } from "./api/account.ts";
import { serveEnvd } from "./envd/routes.ts";
import { type Exchange, header, sendJson, sendText } from "./http.ts";
import { forwardToPort } from "./ports.ts";

const ENVD_PORT = 49_983;
const TRAFFIC_TOKEN_HEADER = "e2b-traffic-access-token";

export function isForSandbox(exchange: Exchange): boolean {
  return (header(exchange, "e2b-sandbox-id") ?? header(exchange, "e2b-sandbox-port")) !== undefined;
}

/** E2B's proxy to a sandbox's ports. It does not speak the Connect protocol, so even an RPC gets plain JSON errors. */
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
  const problem = port === ENVD_PORT ? undefined : tokenProblem(sandbox.trafficAccessToken, exchange);
  if (problem) {
    const message = `Sandbox is secured with traffic access token. ${problem}`;
    return sendJson(exchange, 403, { sandboxId, message, code: 403 });
  }

  sandbox.connections.add(cutOff);
  response.on("close", () => sandbox.connections.delete(cutOff));
  await (port === ENVD_PORT
    ? serveEnvd(sandbox.envd, exchange)
    : forwardToPort(sandbox.guest, port, exchange).catch(cutOff));
}

function tokenProblem(token: string | undefined, exchange: Exchange): string | undefined {
  const given = header(exchange, TRAFFIC_TOKEN_HEADER);
  if (token === undefined || given === token) return undefined;
  return `The header '${TRAFFIC_TOKEN_HEADER}' is ${given === undefined ? "missing" : "invalid"}`;
}
