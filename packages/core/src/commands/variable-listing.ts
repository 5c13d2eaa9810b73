import type { Variables } from "../contract/shell.ts";
import { isVariableName } from "../options/rules.ts";

/** Variables that each shell sets for itself, and that must not be carried into another. */
const SET_BY_EACH_SHELL = new Set(["_", "PWD", "OLDPWD", "SHLVL", "SHELLOPTS", "BASHOPTS", "RANDOM"]);

function parseListing(listing: string): Map<string, string> {
  const variables = new Map<string, string>();
  for (const entry of listing.split("\0")) {
    const name = entry.slice(0, Math.max(entry.indexOf("="), 0));
    if (isVariableName(name) && !SET_BY_EACH_SHELL.has(name)) variables.set(name, entry.slice(name.length + 1));
  }
  return variables;
}

/** Compares two outputs of `env -0`. Returns the variables that changed, with `null` for those that were unset. */
export function changedVariables(firstListing: string, secondListing: string): Variables {
  const [before, after] = [parseListing(firstListing), parseListing(secondListing)];
  const names = [...new Set([...before.keys(), ...after.keys()])];
  return Object.fromEntries(
    names.filter((name) => before.get(name) !== after.get(name)).map((name) => [name, after.get(name) ?? null]),
  );
}
