import { chownSync, createReadStream, createWriteStream, openSync } from "node:fs";
import { basename, dirname } from "node:path";
import { Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";
import { createGunzip, createGzip } from "node:zlib";
import { errorCode } from "@execenv/core/adapter";
import { type Exchange, HttpError, header, sendJson } from "../http.ts";
import { DEFAULT_USER } from "../templates.ts";
import { mediaType } from "./connect.ts";
import { type Disk, reasonOf } from "./disk.ts";
import type { Envd } from "./envd.ts";
import { filesOfForm } from "./multipart.ts";
import { expandPath, findUser, OTHERS_HOME, type User } from "./users.ts";

/** Serves `/files` as root. The request's user only sets the base of a relative path and the owner of an upload. */
export async function serveFiles({ disk, accessToken }: Envd, exchange: Exchange): Promise<void> {
  const token = header(exchange, "x-access-token");
  if (token === undefined) throw new HttpError(401, "missing signature query parameter");
  if (token !== accessToken) throw new HttpError(401, "access token present in header but does not match");
  const name = exchange.url.searchParams.get("username") ?? DEFAULT_USER.name;
  const user = findUser(disk, name);
  if (user === undefined) throw new HttpError(401, `error looking up user '${name}': unknown user`);
  try {
    await (exchange.request.method === "GET" ? download(disk, user, exchange) : upload(disk, user, exchange));
  } catch (error) {
    if (errorCode(error) === "ENOSPC") throw new HttpError(507, "not enough disk space available");
    throw error instanceof HttpError ? error : new HttpError(500, reasonOf(error));
  }
}

function resolve(path: string, user: User): string {
  const expanded = expandPath(path, user);
  if (expanded === undefined) throw new HttpError(400, OTHERS_HOME);
  return expanded;
}

async function download(disk: Disk, user: User, exchange: Exchange): Promise<void> {
  const { response, url } = exchange;
  const path = resolve(url.searchParams.get("path") ?? "", user);
  const stats = disk.stat(path);
  if (stats === undefined) throw new HttpError(404, `path '${path}' does not exist`);
  if (stats.isDirectory()) throw new HttpError(400, `path '${path}' is a directory`);
  if (!stats.isFile() || header(exchange, "range")) throw notModelled();
  const headers = { "content-type": "application/octet-stream", vary: "Accept-Encoding" };
  if (/\bgzip\b/.test(header(exchange, "accept-encoding") ?? "")) {
    response.writeHead(200, { ...headers, "content-encoding": "gzip" });
    return pipeline(createReadStream(disk.target(path)), createGzip(), response);
  }
  // Like envd, this trusts the size from stat, so a file in /proc is sent as empty.
  response.writeHead(200, { ...headers, "content-length": stats.size });
  if (stats.size === 0) response.end();
  else await pipeline(createReadStream(disk.target(path), { end: stats.size - 1 }), response);
}

async function upload(disk: Disk, user: User, exchange: Exchange): Promise<void> {
  const { request, url } = exchange;
  const path = url.searchParams.get("path");
  // The request is not destroyed if writing fails, so that the error can still be sent.
  const sent = Readable.from(request.iterator({ destroyOnReturn: false }), { objectMode: false });
  const body = header(exchange, "content-encoding") === "gzip" ? sent.compose<Readable>(createGunzip()) : sent;
  const stored: object[] = [];
  if (mediaType(exchange) === "application/octet-stream") {
    if (path === null) throw new HttpError(400, "path query parameter is required for raw body upload");
    stored.push(await store(disk, user, resolve(path, user), body));
  } else if (mediaType(exchange).startsWith("multipart/")) {
    for (const { name, content } of filesOfForm(await buffer(body), header(exchange, "content-type") ?? "")) {
      stored.push(await store(disk, user, resolve(path ?? name, user), Readable.from(content)));
    }
  } else throw new HttpError(400, `unsupported content type: ${mediaType(exchange)}`);
  sendJson(exchange, 200, stored, { "content-type": "text/plain; charset=utf-8" });
}

/** Writes in place, so an upload that fails leaves the old content gone and part of the new. */
async function store(disk: Disk, user: User, path: string, content: Readable): Promise<object> {
  disk.makeFolders(dirname(path), user);
  const stats = disk.stat(path);
  if (stats?.isDirectory()) throw new HttpError(400, `path is a directory: ${path}`);
  if (stats?.isFile() === false) throw notModelled();
  const target = disk.target(path);
  const file = createWriteStream(target, { fd: openSync(target, "w") });
  chownSync(target, user.uid, user.gid);
  await pipeline(content, file);
  return { name: basename(path), path, type: "file" };
}

/** The error for a special file. Opening a FIFO would block the server, which all sandboxes share. */
function notModelled(): HttpError {
  return new HttpError(501, "The lab's E2B moves only whole, regular files.");
}
