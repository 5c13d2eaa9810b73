import { isRecord } from "@execenv/core/adapter";
import { parseJsonObject } from "@execenv/core/internal";
import type { V1Status } from "@kubernetes/client-node";

/** Parses a `Status` object. Returns `undefined` if a field that we read has the wrong type. */
export function parseStatus(json: string): V1Status | undefined {
  const status = parseJsonObject(json) as V1Status | undefined;
  const causes: unknown = status?.details?.causes ?? [];
  const isValid = hasValidMessage(status) && Array.isArray(causes) && causes.every(hasValidMessage);
  return isValid ? status : undefined;
}

function hasValidMessage(value: unknown): boolean {
  return isRecord(value) && (value.message === undefined || typeof value.message === "string");
}
