import { expecting, type Rule } from "@execenv/core/adapter";

/** A number of cores, such as `0.5`, or of thousandths of one, such as `"500m"`. */
export type Cpu = number | string;

/** Bytes, or a size such as `"512Mi"`, `"512m"` or `"2GB"`. Every unit is a power of 1024, on every lane. */
export type Memory = number | string;

const MIN_CORES = 0.01;
/** No runtime starts a container in less, so a smaller number has lost its unit. */
const MIN_BYTES = 6 * 1024 * 1024;

export const cpuRule: Rule = expecting(
  `at least ${MIN_CORES} cores, as in 2, 0.5 or "500m"`,
  (value) => isAmount(value) && Number.isFinite(toCores(value)) && toCores(value) >= MIN_CORES,
);

export const memoryRule: Rule = expecting(
  'at least 6 MiB, in bytes or as in "512Mi" or "2Gi"',
  (value) => isAmount(value) && Number.isSafeInteger(toBytes(value)) && toBytes(value) >= MIN_BYTES,
);

/** `NaN` for what `cpuRule` would not take as a number. */
export function toCores(cpu: Cpu): number {
  if (typeof cpu === "number") return cpu;
  const [, amount, thousandths] = /^(\d+(?:\.\d+)?)(m?)$/.exec(cpu) ?? [];
  return Number(amount) / (thousandths ? 1000 : 1);
}

/** `NaN` for what `memoryRule` would not take as a size. */
export function toBytes(memory: Memory): number {
  if (typeof memory === "number") return memory;
  const [, amount, unit = ""] = /^(\d+(?:\.\d+)?) ?(?:([kmgt])i?)?b?$/.exec(memory.toLowerCase()) ?? [];
  return Math.round(Number(amount) * 1024 ** ["", "k", "m", "g", "t"].indexOf(unit));
}

function isAmount(value: unknown): value is number | string {
  return typeof value === "number" || typeof value === "string";
}
