import { type Exchange, HttpError, header, sendJson, sendText } from "../http.ts";
import { DEFAULT_USER } from "../templates.ts";
import type { Call, StreamMethod, UnaryMethod } from "./call.ts";
import { mediaType, parseMessage, RpcError, STREAM_TYPE, sendRpcError, sendUnary, UNARY_TYPE } from "./connect.ts";
import { reasonOf } from "./disk.ts";
import type { Envd } from "./envd.ts";
import { serveFiles } from "./files.ts";
import { listDir, makeDir, move, remove, stat } from "./filesystem-service.ts";
import { closeStdin, connect, list, sendInput, sendSignal, streamInput, update } from "./process-service.ts";
import { start } from "./start.ts";
import { findUser, type User } from "./users.ts";

const UNARY: Record<string, UnaryMethod> = {
  "/process.Process/List": list,
  "/process.Process/SendInput": sendInput,
  "/process.Process/CloseStdin": closeStdin,
  "/process.Process/SendSignal": sendSignal,
  "/process.Process/Update": update,
  "/filesystem.Filesystem/Stat": stat,
  "/filesystem.Filesystem/ListDir": listDir,
  "/filesystem.Filesystem/MakeDir": makeDir,
  "/filesystem.Filesystem/Move": move,
  "/filesystem.Filesystem/Remove": remove,
};

const STREAMING: Record<string, StreamMethod> = {
  "/process.Process/Start": start,
  "/process.Process/Connect": connect,
  "/process.Process/StreamInput": streamInput,
};

/** Routes a request that was sent to envd's port. */
export async function serveEnvd(envd: Envd, exchange: Exchange): Promise<void> {
  const route = `${exchange.request.method} ${exchange.url.pathname}`;
  if (route === "GET /health") return sendJson(exchange, 204);
  if (route === "GET /files" || route === "POST /files") return serveFiles(envd, exchange);
  if (header(exchange, "x-access-token") !== envd.accessToken) {
    throw new HttpError(401, "unauthorized access, please provide a valid access token");
  }
  try {
    await serveCall(envd, exchange);
  } catch (error) {
    sendRpcError(exchange, error instanceof RpcError ? error : new RpcError("internal", reasonOf(error)));
  }
}

async function serveCall(envd: Envd, exchange: Exchange): Promise<void> {
  const name = /^Basic (.+)/i.exec(header(exchange, "authorization") ?? "")?.[1];
  const named = name && requireUser(envd, Buffer.from(name, "base64").toString().split(":")[0] ?? "");
  const call: Call = { envd, exchange, user: () => named || defaultUser(envd) };

  const { pathname } = exchange.url;
  const [unary, streaming] = [UNARY[pathname], STREAMING[pathname]];
  const isTooNew = envd.isOld && unary === closeStdin;
  if (isTooNew || (!unary && !streaming)) return sendText(exchange, 404, "404 page not found");
  if (exchange.request.method !== "POST") return sendJson(exchange, 405);
  if (mediaType(exchange) !== (unary ? UNARY_TYPE : STREAM_TYPE)) return sendJson(exchange, 415);
  if (unary) sendUnary(exchange, await unary(call, parseMessage(await exchange.body()) as never));
  else await streaming?.(call);
}

function defaultUser(envd: Envd): User {
  if (envd.isOld) throw new RpcError("unauthenticated", "no user specified");
  return requireUser(envd, DEFAULT_USER.name);
}

function requireUser({ disk }: Envd, name: string): User {
  const user = findUser(disk, name);
  if (user === undefined) throw new RpcError("unauthenticated", `invalid username: '${name}'`);
  return user;
}
