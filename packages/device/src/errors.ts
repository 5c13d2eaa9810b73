import { EnvError, type EnvErrorJson, err, ok, type RemoteExecutionError, type Result } from "@execenv/core";
import { failure, fileErrorCode, fileFailure, isRecord, messageOf } from "@execenv/core/adapter";

const MAX_MESSAGE_LENGTH = 2000;
const WORD = /^[\w.]{1,64}$/;

/** An error as it travels. */
export type WireError = Pick<EnvErrorJson, "code" | "message" | "retryable" | "mayHaveRun" | "reason">;

/** A refusal that may pass. */
export function forNow(code: string, message: string): RemoteExecutionError {
  return failure(code, message, { retryable: true });
}

/** The peer has sent what the protocol does not allow. `what` completes "The peer sent …". */
export function violation(what: string): RemoteExecutionError {
  return failure(
    "device.protocol_error",
    `The peer sent ${what}. Check that it is execenv, and that no proxy alters it.`,
    { mayHaveRun: true },
  );
}

export function linkLost(why: string): RemoteExecutionError {
  return failure("transport_lost", `The connection was lost: ${why}.`);
}

/** A system error becomes the verdict that the host would give. */
export function toWire(thrown: unknown): WireError {
  const { code, message, retryable, mayHaveRun, reason } = thrown instanceof EnvError ? thrown : fromSystem(thrown);
  return { code, message: message.slice(0, MAX_MESSAGE_LENGTH), retryable, mayHaveRun, reason };
}

/** Whatever a peer has sent as an error, made safe to show. */
export function fromWire(value: unknown): RemoteExecutionError {
  if (!isRecord(value) || !isWord(value.code) || typeof value.message !== "string")
    return violation("a malformed error");
  return failure(value.code, value.message.slice(0, MAX_MESSAGE_LENGTH), {
    retryable: value.retryable === true,
    mayHaveRun: value.mayHaveRun === true,
    reason: isWord(value.reason) ? value.reason : undefined,
  });
}

/** The outcome of `work`, for a function that never throws. */
export async function settle<T>(work: () => Promise<T>): Promise<Result<T, EnvError>> {
  try {
    return ok(await work());
  } catch (cause) {
    return err(cause instanceof EnvError ? cause : failure("unknown", messageOf(cause), { cause }));
  }
}

function fromSystem(thrown: unknown): EnvError {
  const code = fileErrorCode(thrown);
  return code === "unknown" || code === "invalid" ? new EnvError(code, messageOf(thrown)) : fileFailure(code);
}

function isWord(value: unknown): value is string {
  return typeof value === "string" && WORD.test(value);
}
