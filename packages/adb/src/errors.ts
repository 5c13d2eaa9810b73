import { EnvError } from "@execenv/core";
import { errorCode, failure, messageOf, show } from "@execenv/core/adapter";
import { describeNetworkError, permanentFailure, temporaryFailure } from "@execenv/core/internal";
import type { ServerAddress } from "./server/address.ts";
import type { Device } from "./server/listing.ts";

const RECONNECT_ADVICE = 'Wait for it to start, replug it, or run "adb reconnect offline".';
const REBOOT_ADVICE = 'Start Android on it, as with "adb reboot".';

export function unreachable({ text, source }: ServerAddress, cause: unknown): EnvError {
  if (cause instanceof EnvError) return cause;
  const why = errorCode(cause)
    ? describeNetworkError(cause)
    : `it did not answer as an adb server (${messageOf(cause)})`;
  const advice = 'Run "adb start-server" there, or name another with the server option.';
  return temporaryFailure("no_server", `Cannot reach an adb server at ${text} (${source}): ${why}. ${advice}`, cause);
}

/** The error for a device that the server lists, but whose state does not let it run commands. */
export function notReady({ serial, state }: Device): EnvError {
  const device = `The device ${show(serial)}`;
  switch (state) {
    case "unauthorized": {
      const message = `${device} has not authorised this computer. Unlock it, and allow USB debugging when it asks.`;
      return failure("auth_failed", message, { reason: "unauthorized" });
    }
    case "no permissions": {
      const advice = "Add a udev rule for it, join the plugdev group, and restart the server.";
      const message = `${device} cannot be opened by the adb server's user. ${advice}`;
      return failure("auth_failed", message, { reason: "usb_permission" });
    }
    case "authorizing":
    case "connecting":
      return temporaryFailure("offline", `${device} is still ${state}. Try again in a moment.`);
    case "offline":
    case "detached":
      return temporaryFailure("offline", `${device} is ${state}. ${RECONNECT_ADVICE}`);
    default:
      return permanentFailure("wrong_mode", `${device} is in ${state} mode. ${REBOOT_ADVICE}`);
  }
}

export function noShellV2({ serial }: Device): EnvError {
  const lack = "lacks shell v2, without which exit codes are lost and stderr is mixed into stdout";
  return permanentFailure("no_shell_v2", `The device ${show(serial)} ${lack}. Use one with a newer Android.`);
}

export function shellStartFailed(serial: string, cause: unknown): EnvError {
  if (cause instanceof EnvError) return cause;
  const message = `The device ${show(serial)} did not start a shell (${messageOf(cause)}). Check "adb devices".`;
  return temporaryFailure("offline", message, cause);
}

/** Once an env has connected, a temporarily unreachable device or server is reported as `transport_lost`. */
export function asTransportLost(error: EnvError): EnvError {
  const { code, retryable, message, reason, cause } = error;
  return code === "connect_failed" && retryable ? failure("transport_lost", message, { reason, cause }) : error;
}

export function connectionLost(serial: string, cause: unknown): EnvError {
  const message = `The connection to the device ${show(serial)} was lost. Was it unplugged? The next call reconnects.`;
  return failure("transport_lost", message, { cause });
}

export function heartbeatTimedOut(serial: string, ms: number): EnvError {
  const message = `The device ${show(serial)} or its adb server was silent for ${ms} ms. The next call reconnects.`;
  return failure("transport_lost", message, { reason: "timeout" });
}
