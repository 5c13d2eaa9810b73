import type { EnvError } from "@execenv/core";
import { failure, show } from "@execenv/core/adapter";
import { temporaryFailure } from "@execenv/core/internal";
import { retryableFailure } from "../errors.ts";
import type { DeviceRecord } from "./records.ts";

export function unknownDevice(id: string): EnvError {
  return failure("device.unknown", `The hub has no device ${id}. Check the id and the hub, or enrol the device again.`);
}

export function revoked(id: string): EnvError {
  return failure("device.revoked", `The device ${id} has been revoked. To use that machine, enrol it again.`);
}

export function replaced(id: string): EnvError {
  const message = `Another executor has connected as ${id}, and taken this one's place. If you did not start it, have the device revoked.`;
  return failure("device.replaced", message);
}

export function offline({ id, name }: DeviceRecord): EnvError {
  const message = `The device ${show(name)} (${id}) is offline. Run "execenv device run" on it.`;
  return retryableFailure("device.offline", message);
}

export function unbound(rootSessionId: string): EnvError {
  return failure("device.unbound", `The session ${show(rootSessionId)} is bound to no device. Bind it to one first.`);
}

export function identityMismatch(rootSessionId: string, expected: string, bound: string): EnvError {
  const message = `The env is on the device ${expected}, but its session ${show(rootSessionId)} is now bound to ${bound}. Bind it back, or start anew on that device.`;
  return failure("device.identity_mismatch", message);
}

export function denied(what: string): EnvError {
  return failure("policy_denied", `The hub does not let this caller ${what}.`);
}

export function shuttingDown(): EnvError {
  return temporaryFailure("hub_closed", "The hub has closed.");
}
