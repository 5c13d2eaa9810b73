import type { RemoteExecutionError } from "@execenv/core";
import { errorCode, failure, messageOf } from "@execenv/core/adapter";
import { describeNetworkError } from "@execenv/core/internal";

/** The facts that identify a server in error messages. */
export interface ServerName {
  alias: string;
  hostname: string;
  port: number;
  /** The arguments with which the `ssh` program would reach the same server. */
  sshArguments: readonly string[];
}

const SOCKET_ADVICE: Readonly<Record<string, string>> = {
  ECONNREFUSED: "Check the port, and that the SSH server runs.",
  ENOTFOUND: "Check its spelling, or give it a HostName in the SSH configuration.",
  EAI_AGAIN: "Check the network.",
  ETIMEDOUT: "Check the address and any firewall.",
  EHOSTUNREACH: "Check the address and the network.",
  ENETUNREACH: "Check the address and the network.",
};

export function describeServer({ alias, hostname, port }: ServerName): string {
  return alias === hostname ? `${alias} port ${port}` : `${alias} (${hostname} port ${port})`;
}

/** A sentence for error messages that tells the user how to connect with the `ssh` program instead of ssh2. */
export function sshProgramAdvice({ sshArguments }: Pick<ServerName, "sshArguments">): string {
  const argv = ["ssh", ...sshArguments].map((word) => JSON.stringify(word)).join(", ");
  return `The ssh program can: use createCommandEnv({ argv: [${argv}] }) from @execenv/posix.`;
}

export function unsupported(server: ServerName, what: string): RemoteExecutionError {
  const message = `${describeServer(server)} needs ${what}, which ssh2 cannot use. ${sshProgramAdvice(server)}`;
  return failure("not_supported", message);
}

/** An error in the client's SSH configuration or known_hosts files. It is not retryable. */
export function badConfig(message: string, cause?: unknown): RemoteExecutionError {
  return failure("connect_failed", message, { reason: "ssh_config", retryable: false, cause });
}

export function unreachable(server: ServerName, cause: unknown, reason?: string): RemoteExecutionError {
  const message = `Cannot connect to ${describeServer(server)}: ${describeNetworkError(cause)}.`;
  return failure("connect_failed", `${message} ${SOCKET_ADVICE[errorCode(cause)] ?? ""}`.trim(), { cause, reason });
}

export function connectionLost(server: ServerName, cause: unknown, reason?: string): RemoteExecutionError {
  const message = `The connection to ${describeServer(server)} was lost: ${messageOf(cause)}. The next call reconnects.`;
  return failure("transport_lost", message, { cause, reason });
}

export function isNotFound(error: unknown): boolean {
  return ["ENOENT", "ENOTDIR"].includes(errorCode(error));
}

export function terminalRefused(endpoint: ServerName, cause: Error): RemoteExecutionError {
  const advice = "Check its PermitTTY, and the key's no-pty and restrict options, or run the command without pty.";
  return failure("not_supported", `${describeServer(endpoint)} refused a terminal. ${advice}`, { cause });
}
