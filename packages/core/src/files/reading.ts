import type { ByteRange } from "../contract/file-backend.ts";
import type { ReadOptions } from "../contract/file-system.ts";
import { type Rule } from "../options/rule.ts";
import { rules } from "../options/rules.ts";

export const MAX_READ_BYTES = 256 * 1024 * 1024;

export const rangeRules: Readonly<Record<string, Rule>> = { start: rules.integer(0), length: rules.integer(0) };

export function rangeOf(options: ReadOptions | undefined): ByteRange {
  return { start: options?.start ?? 0, length: options?.length };
}
