import { show } from "@execenv/core/adapter";

const UNIT_MS: Readonly<Record<string, number>> = { ms: 1, s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 };

/** A flag's time, in ms. A bare number is seconds, as for `timeout`. */
export function parseDuration(flag: string, text: string, { needsUnit } = { needsUnit: false }): number {
  const [, amount, unit = needsUnit ? "" : "s"] = /^(\d+(?:\.\d+)?|\.\d+)(ms|[smhd])?$/.exec(text) ?? [];
  const durationMs = Number(amount) * (UNIT_MS[unit] ?? Number.NaN);
  if (durationMs > 0 && Number.isFinite(durationMs)) return Math.ceil(durationMs);
  throw new Error(`${flag} must be a time such as 90s, 15m, 2h or 7d, not ${show(text)}.`);
}
