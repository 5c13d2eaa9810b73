import { errorCode } from "./connect-failures.ts";
import { messageOf } from "./errors.ts";

const PHRASES: Readonly<Record<string, string>> = {
  EAI_AGAIN: "DNS lookup failed",
  ECONNREFUSED: "connection refused",
  ECONNRESET: "connection reset",
  EHOSTUNREACH: "no route to host",
  ENETUNREACH: "network is unreachable",
  ENOENT: "socket not found",
  ENOTFOUND: "host not found",
  ETIMEDOUT: "connection timed out",
};

/** Says in a few words why a connection failed, for use inside another message. */
export function describeNetworkError(error: unknown): string {
  // If a host name has several addresses and all fail, Node's error has a code and an empty message.
  return PHRASES[errorCode(error)] ?? (messageOf(error).trim() || errorCode(error));
}
