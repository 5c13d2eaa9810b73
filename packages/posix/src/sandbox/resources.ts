import { expecting, type Rule, rules } from "@execenv/core/adapter";
import { checkedBy } from "@execenv/core/internal";

/** A number of cores, such as `0.5`, or of thousandths of one, such as `"500m"`. */
export type Cpu = number | string;

/** Bytes, or a size such as `"512Mi"`, `"512m"` or `"2GB"`. Every unit is a power of 1024, on every lane. */
export type Memory = number | string;

const MIN_CORES = 0.01;
/** No runtime starts a container with less memory. A smaller number usually means that the unit was forgotten. */
const MIN_BYTES = 6 * 1024 * 1024;

export const cpuRule: Rule<Cpu> = amountRule(
  `at least ${MIN_CORES} cores, as in 2, 0.5 or "500m"`,
  (value) => Number.isFinite(toCores(value)) && toCores(value) >= MIN_CORES,
);

export const memoryRule: Rule<Memory> = amountRule(
  'at least 6 MiB, in bytes or as in "512Mi" or "2Gi"',
  (value) => Number.isSafeInteger(toBytes(value)) && toBytes(value) >= MIN_BYTES,
);

/** The number of cores, or `NaN` for text that is not a number of cores. */
export function toCores(cpu: Cpu): number {
  if (typeof cpu === "number") return cpu;
  const [, amount, thousandths] = /^(\d+(?:\.\d+)?)(m?)$/.exec(cpu) ?? [];
  return Number(amount) / (thousandths ? 1000 : 1);
}

/** The number of bytes, or `NaN` for text that is not a size. */
export function toBytes(memory: Memory): number {
  if (typeof memory === "number") return memory;
  const [, amount, unit = ""] = /^(\d+(?:\.\d+)?) ?(?:([kmgt])i?)?b?$/.exec(memory.toLowerCase()) ?? [];
  return Math.round(Number(amount) * 1024 ** ["", "k", "m", "g", "t"].indexOf(unit));
}

function amountRule(description: string, test: (amount: number | string) => boolean): Rule<number | string> {
  const fits = (value: unknown): boolean => (typeof value === "number" || typeof value === "string") && test(value);
  return checkedBy(rules.anyOf(rules.string, rules.number()), expecting(description, fits));
}
