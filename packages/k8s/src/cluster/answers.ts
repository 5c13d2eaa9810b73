import { isRecord } from "@execenv/core/adapter";
import type { V1Status } from "@kubernetes/client-node";

/** Every answer of the API is an object. */
export function parseObject(json: string): Record<string, unknown> | undefined {
  try {
    const value: unknown = JSON.parse(json);
    return isRecord(value) ? value : undefined;
  } catch {
    return undefined;
  }
}

/** Nothing unless the fields that we read have their types. */
export function parseStatus(json: string): V1Status | undefined {
  const status = parseObject(json) as V1Status | undefined;
  const causes: unknown = status?.details?.causes ?? [];
  const isSound = hasText(status) && Array.isArray(causes) && causes.every(hasText);
  return isSound ? status : undefined;
}

function hasText(value: unknown): boolean {
  return isRecord(value) && (value.message === undefined || typeof value.message === "string");
}
