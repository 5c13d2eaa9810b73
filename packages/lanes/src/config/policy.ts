import { ConfigError } from "@execenv/core";
import { checkPolicy, type Policy } from "@execenv/guard";
import type { Entry } from "./entry.ts";
import { readSection, type Section } from "./section.ts";
import type { Variables } from "./variables.ts";

export const policySection: Section<Policy> = {
  example: "{ roots: [/workspace], commands: deny }",
  fields: {
    commands: { kinds: ["string"] },
    roots: { kinds: ["strings"] },
    deny: { kinds: ["strings"] },
    readOnly: { kinds: ["boolean", "strings"] },
    checkThenAct: { kinds: ["boolean"] },
  },
};

/** Reads a lane's `policy`, whose paths are the target's. */
export function readPolicy(entry: Entry, variables: Variables): Policy | undefined {
  const policy = readSection(entry, policySection, variables);
  if (!policy) return undefined;
  if (policy.commands === undefined) {
    throw entry.at("commands").error('Missing. Write "allow" or "deny": path rules do not bind commands.');
  }
  try {
    checkPolicy(policy);
    return policy;
  } catch (thrown) {
    if (!(thrown instanceof ConfigError)) throw thrown;
    throw entry.at(...thrown.key).error(variables.hide(thrown.message));
  }
}
