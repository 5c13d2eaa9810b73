import { typeName } from "../show.ts";
import { checkedBy, type Rule, type RuleSet, type ValueOf } from "./rule.ts";
import { isRecord } from "./rules.ts";

/** The type of an object whose fields pass these rules. A field is optional if its rule accepts `undefined`. */
export type StructOf<Set> = {
  -readonly [Key in keyof Set as undefined extends ValueOf<Set[Key]> ? never : Key]: ValueOf<Set[Key]>;
} & {
  -readonly [Key in keyof Set as undefined extends ValueOf<Set[Key]> ? Key : never]?: ValueOf<Set[Key]>;
};

/**
 * The rule of an object that another process has sent or stored. Unlike in `objectOf`, every field is required unless
 * its rule is `optional`, and unknown fields are ignored, since a later release may add some.
 */
export function structOf<Set extends RuleSet>(fields: Set): Rule<StructOf<Set>> {
  const entries = Object.entries(fields);
  return (value) => {
    if (!isRecord(value)) return `must be an object, not ${typeName(value)}`;
    for (const [key, rule] of entries) {
      const problem = rule(value[key]);
      if (problem) return `has a field "${key}" that ${problem}`;
    }
    return undefined;
  };
}

/** A rule that also accepts `undefined`. */
export function optional<T>(rule: Rule<T>): Rule<T | undefined> {
  return checkedBy(rule, (value) => (value === undefined ? undefined : rule(value)));
}
