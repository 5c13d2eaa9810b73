import { type Exchange, HttpError, header, sendJson } from "../http.ts";
import type { Account } from "./account.ts";
import { readBody } from "./body.ts";
import { listSandboxes } from "./list.ts";
import type { Sandbox } from "./sandbox.ts";
import { accessView, detailView } from "./views.ts";

type Route = (account: Account, exchange: Exchange, id: string) => void | Promise<void>;

const DEFAULT_LIFETIME_SECONDS = 300;
const SHORTEST_REFRESH_SECONDS = 15;

const ROUTES: Record<string, Route> = {
  "POST /v2/sandboxes": create,
  "GET /v2/sandboxes": listSandboxes,
  "GET /sandboxes/{id}": describe,
  "DELETE /sandboxes/{id}": kill,
  "POST /v2/sandboxes/{id}/connect": connect,
  "POST /sandboxes/{id}/timeout": setLifetime,
  "POST /sandboxes/{id}/refreshes": refresh,
  "POST /sandboxes/{id}/pause": pause,
};

/** E2B's REST API. */
export async function serveApi(account: Account, exchange: Exchange): Promise<void> {
  const { pathname } = exchange.url;
  const idPattern = /(?<=\/sandboxes\/)[^/]+/;
  const route = ROUTES[`${exchange.request.method} ${pathname.replace(idPattern, "{id}")}`];
  if (route === undefined) throw new HttpError(404, "validation error: no matching operation was found");
  account.authenticate(header(exchange, "x-api-key"));
  // Old ids had a dash and a second part, which is still accepted.
  const id = /^([a-z0-9]+)(-[^-]*)?$/.exec(idPattern.exec(pathname)?.[0] ?? "none")?.[1];
  if (id === undefined) throw new HttpError(400, "Invalid sandbox ID");
  await route(account, exchange, id);
}

async function create(account: Account, exchange: Exchange): Promise<void> {
  const { templateID = "", timeout = DEFAULT_LIFETIME_SECONDS, ...creation } = await readBody(exchange, ["templateID"]);
  account.countCreate();
  sendJson(exchange, 201, accessView(await account.create(templateID, creation, timeout * 1000)));
}

function describe(account: Account, exchange: Exchange, id: string): void {
  sendJson(exchange, 200, detailView(existing(account, id)));
}

async function kill(account: Account, exchange: Exchange, id: string): Promise<void> {
  await existing(account, id).kill();
  sendJson(exchange, 204);
}

async function connect(account: Account, exchange: Exchange, id: string): Promise<void> {
  const lifetimeMs = ((await readBody(exchange)).timeout ?? DEFAULT_LIFETIME_SECONDS) * 1000;
  account.requireWithinPlan(lifetimeMs);
  const sandbox = existing(account, id);
  if (sandbox.state === "running") {
    extend(account, sandbox, lifetimeMs);
    return sendJson(exchange, 200, accessView(sandbox));
  }
  account.requireRoom();
  await sandbox.run(lifetimeMs);
  sendJson(exchange, 201, accessView(sandbox));
}

/** Sets a sandbox's timeout. This is the only route that can make its deadline earlier. */
async function setLifetime(account: Account, exchange: Exchange, id: string): Promise<void> {
  const { timeout = 0 } = await readBody(exchange, ["timeout"]);
  const sandbox = running(account, id);
  sandbox.expireAt(account.deadlineFor(sandbox, timeout * 1000));
  sendJson(exchange, 204);
}

async function refresh(account: Account, exchange: Exchange, id: string): Promise<void> {
  const { duration = 0 } = await readBody(exchange);
  extend(account, running(account, id), Math.max(duration, SHORTEST_REFRESH_SECONDS) * 1000);
  sendJson(exchange, 204);
}

async function pause(account: Account, exchange: Exchange, id: string): Promise<void> {
  await readBody(exchange);
  const sandbox = existing(account, id);
  if (sandbox.state === "paused") throw new HttpError(409, `Error pausing sandbox - sandbox '${id}' is already paused`);
  await sandbox.pause();
  sendJson(exchange, 204);
}

function extend(account: Account, sandbox: Sandbox, lifetimeMs: number): void {
  sandbox.expireAt(Math.max(sandbox.endAt, account.deadlineFor(sandbox, lifetimeMs)));
}

function existing(account: Account, id: string): Sandbox {
  const sandbox = account.find(id);
  if (sandbox === undefined) throw notFound(id);
  return sandbox;
}

/** Finds a running sandbox. A paused one is reported as not found, as some of E2B's routes do. */
function running(account: Account, id: string): Sandbox {
  const sandbox = existing(account, id);
  if (sandbox.state !== "running") throw notFound(id);
  return sandbox;
}

function notFound(id: string): HttpError {
  return new HttpError(404, `Sandbox "${id}" doesn't exist or you don't have access to it`);
}
