import { EnvError } from "@execenv/core";
import { errorCode, failure } from "@execenv/core/adapter";
import { describeNetworkError, permanentFailure } from "@execenv/core/internal";

const OUT_OF_RESOURCES =
  /no space left|disk quota|cannot allocate memory|too many open files|no available .*address|exchange full/i;
const BAD_CERTIFICATE = /CERT|SELF_SIGNED|UNABLE_TO_VERIFY|ERR_SSL_|ERR_OSSL_|ERR_TLS_|EPROTO/;

/** An error response from the daemon. */
export class HttpError extends Error {
  readonly status: number;

  constructor(status: number, message: string) {
    super(message);
    this.status = status;
  }
}

export function hasStatus(thrown: unknown, status: number): thrown is HttpError {
  return thrown instanceof HttpError && thrown.status === status;
}

/** Whether the daemon itself sent this error. A status above 501 comes from a proxy, so the request may have worked. */
export function isFromDaemon(thrown: unknown): thrown is HttpError {
  return thrown instanceof HttpError && thrown.status <= 501;
}

export function undefinedIfNotFound(thrown: unknown): undefined {
  if (!hasStatus(thrown, 404)) throw thrown;
}

/** Converts an `HttpError` to an `EnvError`, and passes other errors through. `action` follows "Docker could not". */
export function requestFailure(action: string, thrown: unknown): unknown {
  if (!(thrown instanceof HttpError)) return thrown;
  const { status } = thrown;
  const message = `Docker could not ${action}: ${thrown.message}`;
  if (status === 401 || status === 403) return failure("auth_failed", message);
  if (status === 429) return failure("connect_failed", message, { reason: "rate_limited" });
  if (status > 501) return failure("connect_failed", message, { reason: "no_daemon" });
  if (OUT_OF_RESOURCES.test(thrown.message)) return failure("connect_failed", message, { reason: "capacity" });
  return permanentFailure("refused", message);
}

/** The error for a failed connection. `daemon` is the address, with where that address came from. */
export function unreachable(daemon: string, cause: unknown): EnvError {
  if (cause instanceof EnvError) return cause;
  const code = errorCode(cause);
  const subject = `Cannot reach the Docker daemon at ${daemon}`;
  if (code === "EACCES" || code === "EPERM") {
    const message = `${subject}: permission denied. Join the socket's group, or use a rootless daemon.`;
    return failure("auth_failed", message, { reason: "socket_permission", cause });
  }
  if (BAD_CERTIFICATE.test(code)) {
    const message = `${subject}: TLS failed (${code}). Check ca.pem, cert.pem and key.pem, and that the port speaks TLS.`;
    return failure("auth_failed", message, { reason: "tls", cause });
  }
  const message = `${subject}: ${describeNetworkError(cause)}. Start it, or name another with dockerHost or DOCKER_HOST.`;
  return failure("connect_failed", message, { reason: "no_daemon", cause });
}
