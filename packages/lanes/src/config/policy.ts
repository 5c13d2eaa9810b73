import { ConfigError } from "@execenv/core";
import { isRecord } from "@execenv/core/adapter";
import { checkPolicy, type Policy } from "@execenv/guard";
import type { OptionKind } from "../adapters/define.ts";
import type { Entry } from "./entry.ts";
import { readOption } from "./options.ts";
import type { Variables } from "./variables.ts";

const policyKinds: Record<keyof Policy, readonly OptionKind[]> = {
  commands: ["string"],
  roots: ["strings"],
  deny: ["strings"],
  readOnly: ["boolean", "strings"],
  checkThenAct: ["boolean"],
};

/** Reads a lane's `policy`, whose paths are the target's. One that is left empty is an error, and not an open lane. */
export function readPolicy(entry: Entry, variables: Variables): Policy | undefined {
  if (entry.value === undefined) return undefined;
  if (!isRecord(entry.value)) throw entry.mismatch('a mapping, such as "{ roots: [/workspace], commands: deny }"');
  const table = new Map(Object.entries(policyKinds));
  const policy: Record<string, unknown> = {};
  for (const field of entry.fields()) {
    const kinds = table.get(field.name);
    if (!kinds) throw field.unknown([...table.keys()]);
    policy[field.name] = readOption(field, kinds);
  }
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
