import type { Variables } from "../contract/shell.ts";
import { isVariableName } from "../options/rules.ts";

/** What a shell sets by itself, and which would be wrong in the next one. */
const SHELL_STATE = new Set(["_", "PWD", "OLDPWD", "SHLVL", "SHELLOPTS", "BASHOPTS", "RANDOM"]);

function parseListing(listing: string): Map<string, string> {
  const variables = new Map<string, string>();
  for (const entry of listing.split("\0")) {
    const name = entry.slice(0, Math.max(entry.indexOf("="), 0));
    if (isVariableName(name) && !SHELL_STATE.has(name)) variables.set(name, entry.slice(name.length + 1));
  }
  return variables;
}

/**
 * What differs between two outputs of `env -0`, as an option `env` that would lead from the first to the second.
 *
 * @internal
 */
export function changedVariables(firstListing: string, secondListing: string): Variables {
  const [before, after] = [parseListing(firstListing), parseListing(secondListing)];
  const names = [...new Set([...before.keys(), ...after.keys()])];
  return Object.fromEntries(
    names.filter((name) => before.get(name) !== after.get(name)).map((name) => [name, after.get(name) ?? null]),
  );
}
