import { type ConfigError, err, ok, type Result } from "@execenv/core";
import type { Rule } from "@execenv/core/adapter";
import type { RuleSet } from "@execenv/core/internal";
import { withoutStrayValue } from "../config/entry.ts";
import type { Config, Lane } from "../config/read.ts";
import { type LaneConfig, laneRules } from "../config/shape.ts";
import { readSection, ruleOf } from "../config/values.ts";
import { hideValues, isPlainData } from "../config/variables.ts";
import { findLane } from "../factory.ts";
import { looksSecret, publicRules, variablesRead } from "./secrets.ts";

const HIDDEN = "<hidden>";
/** A value that its rule refuses may be a secret in the wrong option, such as a private key in `identityFile`. */
const INVALID = "<invalid>";

/** A lane's settings after merges, `extends`, variables and units, with every secret replaced. */
export function settingsOf(config: Config, name: string | undefined): Result<LaneConfig, ConfigError> {
  try {
    return ok(redactedSettings(config, findLane(config, name)));
  } catch (thrown) {
    return err(thrown as ConfigError);
  }
}

function redactedSettings(config: Config, lane: Lane): LaneConfig {
  const { entry, typeName: type, options, overridable, policy, pool, cache, scratchpad } = lane;
  const secretNames = variablesRead(config).secret;
  const secrets = [...config.variables.used].filter(
    ([name, value]) => secretNames.includes(name) || looksSecret(name, value),
  );
  const withoutSecretVariables = (value: unknown): unknown =>
    mapLeaves(value, (leaf) => (typeof leaf === "string" ? hideValues(leaf, secrets) : leaf));

  function redact(name: string, value: unknown, ownRule: Rule | undefined): unknown {
    const rules = publicRules(name);
    // The keys of a mapping are kept, as are true, false and null, which cannot be secrets.
    if (rules.length === 0 || ownRule?.secret)
      return mapLeaves(value, (leaf) => (typeof leaf === "boolean" || leaf === null ? leaf : HIDDEN));
    if (ownRule?.(value)) return INVALID;
    const isUnsafe = rules.every((rule) => rule(value)) || (typeof value === "string" && looksSecret("", value));
    return isUnsafe ? HIDDEN : withoutSecretVariables(value);
  }
  const redactEach = (section: object | undefined, ruleSet?: RuleSet): object | undefined =>
    section &&
    Object.fromEntries(
      Object.entries(section).map(([name, value]) => [name, redact(name, value, ruleOf(ruleSet, name))]),
    );

  const snapshots = readSection(entry.at("snapshots"), laneRules.snapshots, config.variables);
  const store = typeof lane.snapshots?.store === "string" && { store: lane.snapshots.store };
  const settings = {
    type,
    options: redactEach(options, lane.type.declaration.options),
    ...(withoutSecretVariables({ overridable, policy, pool }) as object),
    snapshots: redactEach(snapshots && { ...snapshots, ...store }),
    ...(withoutSecretVariables({ cache, scratchpad }) as object),
  };
  return Object.fromEntries(Object.entries(settings).filter(([name]) => entry.at(name).value !== undefined));
}

/** A deep copy, with `change` applied to each scalar. A live object, or an object that contains itself, is hidden. */
function mapLeaves(value: unknown, change: (leaf: unknown) => unknown, ancestors: readonly unknown[] = []): unknown {
  if (Object(value) !== value) return change(value);
  if (ancestors.includes(value)) return HIDDEN;
  const copy = (child: unknown): unknown => mapLeaves(child, change, [...ancestors, value]);
  if (Array.isArray(value)) return value.map(copy);
  if (!isPlainData(value)) return HIDDEN;
  return Object.fromEntries(Object.entries(value).map(([name, child]) => [withoutStrayValue(name), copy(child)]));
}
