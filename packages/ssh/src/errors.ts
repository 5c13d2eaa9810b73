import type { RemoteExecutionError } from "@execenv/core";
import { errorCode, failure, messageOf } from "@execenv/core/adapter";

/** A server, as messages name it. */
export interface Named {
  alias: string;
  hostname: string;
  port: number;
  /** What the `ssh` program needs to reach the same server. */
  sshArguments: readonly string[];
}

const SOCKET_ADVICE: Readonly<Record<string, string>> = {
  ECONNREFUSED: "nothing listens there. Check the port, and that the SSH server runs",
  ENOTFOUND: "the name is not known. Check its spelling, or give it a HostName in the SSH configuration",
  EAI_AGAIN: "the name could not be looked up. Check the network",
  ETIMEDOUT: "it does not answer. Check the address and any firewall",
  EHOSTUNREACH: "there is no route to it. Check the address and the network",
  ENETUNREACH: "there is no route to it. Check the address and the network",
};

export function nameOf({ alias, hostname, port }: Named): string {
  return alias === hostname ? `${alias} port ${port}` : `${alias} (${hostname} port ${port})`;
}

/** The way out for whatever only OpenSSH's own client can do. */
export function programRoute({ sshArguments }: Pick<Named, "sshArguments">): string {
  const argv = ["ssh", ...sshArguments].map((word) => JSON.stringify(word)).join(", ");
  return `The ssh program can: use createCommandEnv({ argv: [${argv}] }) from @execenv/posix.`;
}

export function unsupported(server: Named, what: string): RemoteExecutionError {
  return failure("not_supported", `${nameOf(server)} needs ${what}, which ssh2 cannot use. ${programRoute(server)}`);
}

/** A fault in the client's own SSH files. Trying again does not help. */
export function badConfig(message: string, cause?: unknown): RemoteExecutionError {
  return failure("connect_failed", message, { reason: "ssh_config", retryable: false, cause });
}

export function unreachable(server: Named, cause: unknown, reason?: string): RemoteExecutionError {
  // Where a name has several addresses, Node's error has a code and no message.
  const why = SOCKET_ADVICE[errorCode(cause)] ?? (messageOf(cause) || errorCode(cause));
  return failure("connect_failed", `Cannot connect to ${nameOf(server)}: ${why}.`, { cause, reason });
}

export function connectionLost(server: Named, cause: unknown, reason?: string): RemoteExecutionError {
  const message = `The connection to ${nameOf(server)} was lost: ${messageOf(cause)}. The next call reconnects.`;
  return failure("transport_lost", message, { cause, reason });
}

export function isMissing(error: unknown): boolean {
  return ["ENOENT", "ENOTDIR"].includes(errorCode(error));
}

export function terminalRefused(endpoint: Named, cause: Error): RemoteExecutionError {
  const advice = "Check its PermitTTY, and the key's no-pty and restrict options, or run the command without pty.";
  return failure("not_supported", `${nameOf(endpoint)} refused a terminal. ${advice}`, { cause });
}
