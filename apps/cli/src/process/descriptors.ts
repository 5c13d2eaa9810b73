import { type BigIntStats, fstatSync } from "node:fs";

/**
 * After a plain `fstatSync` of a pipe, Node's `realpathSync` stops following links, and the next adapter fails to load
 * from linked packages, as pnpm installs them. The two share one array of results, which `bigint` does not use.
 */
export function describeDescriptor(descriptor: number): BigIntStats {
  return fstatSync(descriptor, { bigint: true });
}
