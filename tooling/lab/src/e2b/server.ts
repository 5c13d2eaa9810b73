import { createServer, type Server } from "node:http";
import { Account } from "./api/account.ts";
import { serveApi } from "./api/routes.ts";
import { type Exchange, exchangeOf, HttpError, sendJson } from "./http.ts";
import { isForSandbox, serveProxy } from "./proxy.ts";
import type { Settings } from "./settings.ts";
import { Tap } from "./tap.ts";

const IDLE_LIMIT_MS = 620_000;

/** E2B's API and its proxy to sandboxes, on one port. */
export function createE2bServer({ apiKey, plan, tapped }: Settings): Server {
  const account = new Account(apiKey, plan);
  const tap = tapped ? new Tap() : undefined;

  async function serve(exchange: Exchange): Promise<void> {
    if (tap !== undefined && (await tap.intercept(exchange))) return;
    await (isForSandbox(exchange) ? serveProxy(account, exchange) : serveApi(account, exchange));
  }

  return createServer({ noDelay: true, requestTimeout: 0, keepAliveTimeout: 0 }, (request, response) => {
    const exchange = exchangeOf(request, response);
    serve(exchange).catch((error: unknown) => answerFailure(exchange, error));
    // Node's `keepAliveTimeout` would add a response header that E2B does not send, so the timeout is set by hand.
    request.socket.setTimeout(0);
    response.on("finish", () => request.socket.setTimeout(IDLE_LIMIT_MS));
  });
}

function answerFailure(exchange: Exchange, error: unknown): void {
  const { response } = exchange;
  if (response.headersSent && !response.writableEnded) response.destroy();
  const { status, message, headers } = error instanceof HttpError ? error : new HttpError(500, String(error));
  sendJson(exchange, status, { code: status, message }, headers);
}
