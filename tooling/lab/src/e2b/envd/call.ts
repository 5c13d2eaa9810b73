import type { Exchange } from "../http.ts";
import { RpcError } from "./connect.ts";
import type { Envd } from "./envd.ts";
import { expandPath, OTHERS_HOME, type User } from "./users.ts";

/** One remote call to envd. */
export interface Call {
  envd: Envd;
  exchange: Exchange;
  /** The user that the request names, or else the default user. */
  user(): User;
}

/** A handler of an RPC with one response. Each handler declares its own request type; the request is not validated. */
export type UnaryMethod = (call: Call, request: never) => object | Promise<object>;
export type StreamMethod = (call: Call) => Promise<void>;

export function pathOf(call: Call, path = ""): string {
  const expanded = expandPath(path, call.user());
  if (expanded === undefined) throw new RpcError("invalid_argument", OTHERS_HOME);
  return expanded;
}
