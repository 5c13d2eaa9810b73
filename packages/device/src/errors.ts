import { EnvError, type EnvErrorJson, type RemoteExecutionError } from "@execenv/core";
import { failure, fileErrorCode, fileFailure, isRecord, messageOf } from "@execenv/core/adapter";

const MAX_MESSAGE_LENGTH = 2000;
const CODE_PATTERN = /^[\w.]{1,64}$/;

/** The fields of an error that are sent to a peer. */
export type WireError = Pick<EnvErrorJson, "code" | "message" | "retryable" | "mayHaveRun" | "reason">;

/** An error with `retryable: true`. */
export function retryableFailure(code: string, message: string): RemoteExecutionError {
  return failure(code, message, { retryable: true });
}

/** The error for data that the protocol does not allow. `what` completes the sentence "The peer sent …". */
export function protocolError(what: string): RemoteExecutionError {
  return failure(
    "device.protocol_error",
    `The peer sent ${what}. Check that it is execenv, and that no proxy alters it.`,
    { mayHaveRun: true },
  );
}

export function connectionLost(why: string): RemoteExecutionError {
  return failure("transport_lost", `The connection was lost: ${why}.`);
}

/** Serialises an error for a peer. A system error gets the same code that a host env would report. */
export function toWire(thrown: unknown): WireError {
  const { code, message, retryable, mayHaveRun, reason } = thrown instanceof EnvError ? thrown : fromSystem(thrown);
  return { code, message: message.slice(0, MAX_MESSAGE_LENGTH), retryable, mayHaveRun, reason };
}

/** Validates an error from a peer, and truncates and escapes its message. */
export function fromWire(value: unknown): RemoteExecutionError {
  if (!isRecord(value) || !isCode(value.code) || typeof value.message !== "string")
    return protocolError("a malformed error");
  return failure(value.code, value.message.slice(0, MAX_MESSAGE_LENGTH), {
    retryable: value.retryable === true,
    mayHaveRun: value.mayHaveRun === true,
    reason: isCode(value.reason) ? value.reason : undefined,
  });
}

function fromSystem(thrown: unknown): EnvError {
  const code = fileErrorCode(thrown);
  return code === "unknown" || code === "invalid" ? new EnvError(code, messageOf(thrown)) : fileFailure(code);
}

function isCode(value: unknown): value is string {
  return typeof value === "string" && CODE_PATTERN.test(value);
}
