import { show } from "@execenv/core/adapter";
import { toMilliseconds } from "@execenv/core/internal";

/** The value of a flag that takes a time, in milliseconds. A bare number is seconds, as for `timeout`. */
export function parseDuration(flag: string, text: string, { needsUnit } = { needsUnit: false }): number {
  const durationMs = toMilliseconds(needsUnit || !/\d$/.test(text) ? text : `${text}s`);
  if (durationMs > 0 && Number.isFinite(durationMs)) return durationMs;
  throw new Error(`${flag} must be a time such as 90s, 15m, 2h or 7d, not ${show(text)}.`);
}
