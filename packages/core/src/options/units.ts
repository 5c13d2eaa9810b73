const UNIT_MS: Readonly<Record<string, number>> = { ms: 1, s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 };

/** The milliseconds in a time such as `90s` or `1.5h`, rounded up. It is `NaN` for other text, and for a bare number. */
export function toMilliseconds(text: string): number {
  const [, amount, unit = ""] = /^(\d+(?:\.\d+)?|\.\d+)(ms|[smhd])$/.exec(text) ?? [];
  // Without toPrecision, 1.1 * 1000 would be rounded up to 1101.
  return Math.ceil(Number((Number(amount) * (UNIT_MS[unit] ?? Number.NaN)).toPrecision(15)));
}
