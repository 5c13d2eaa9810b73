import constants from "ssh2/lib/protocol/constants.js";
import type { Endpoint } from "../config/endpoint.ts";
import { matchesList, matchesPattern } from "../config/patterns.ts";
import { unsupported } from "../errors.ts";

export type AlgorithmLists = Record<keyof Endpoint["algorithms"], string[]>;

/** Chooses the algorithms to offer the server. It keeps ssh2's order, which starts with the fastest cipher. */
export function chooseAlgorithms(endpoint: Endpoint, knownKeyTypes: readonly string[]): AlgorithmLists {
  const choose = (kind: keyof AlgorithmLists, table: "KEX" | "CIPHER" | "MAC" | "SERVER_HOST_KEY"): string[] => {
    const configured = endpoint.algorithms[kind];
    const chosen = applyList(configured, constants[`DEFAULT_${table}`], constants[`SUPPORTED_${table}`]);
    if (chosen.length === 0) throw unsupported(endpoint, `the algorithms ${configured}`);
    return chosen;
  };
  const hostKeys = choose("serverHostKey", "SERVER_HOST_KEY");
  const known = hostKeys.filter((algorithm) => knownKeyTypes.includes(keyTypeOf(algorithm)));
  return {
    kex: choose("kex", "KEX"),
    cipher: choose("cipher", "CIPHER"),
    hmac: choose("hmac", "MAC"),
    serverHostKey: [...new Set([...known, ...hostKeys])],
  };
}

/** The key type that a host key algorithm uses. */
export function keyTypeOf(algorithm: string): string {
  return algorithm.startsWith("rsa-sha2-") ? "ssh-rsa" : algorithm;
}

/** A configured list replaces the defaults. With a leading `+`, `^` or `-` it is appended, prepended or removed. */
function applyList(list: string | undefined, defaults: string[], supported: string[]): string[] {
  if (list === undefined) return defaults;
  const patterns = list.replace(/^[+^-]/, "").split(",");
  if (list.startsWith("-")) return defaults.filter((name) => !matchesList(name, patterns));
  const named = patterns.flatMap((pattern) => supported.filter((name) => matchesPattern(name, pattern)));
  return [...new Set([...(list.startsWith("+") ? defaults : []), ...named, ...(list.startsWith("^") ? defaults : [])])];
}
