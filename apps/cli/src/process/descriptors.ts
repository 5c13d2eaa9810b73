import { type BigIntStats, fstatSync } from "node:fs";

/**
 * `fstatSync` with `bigint`, to avoid a Node bug: `realpathSync` shares a buffer with a plain `fstatSync`, and stops
 * following links after a pipe has been examined. Adapters in linked packages (pnpm) would then fail to load.
 */
export function statDescriptor(descriptor: number): BigIntStats {
  return fstatSync(descriptor, { bigint: true });
}
