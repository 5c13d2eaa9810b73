import { commonOptionRules, show } from "@execenv/core/adapter";
import { anything, type LaneDeclaration, type LaneOptions, requiredKeys } from "@execenv/core/internal";
import { type Entry, suggest } from "./entry.ts";
import { checkValue, readValue, ruleOf, unknownKey } from "./values.ts";
import type { Variables } from "./variables.ts";

/**
 * Reads a lane's `options`, and checks their names and kinds, and the lane's `overridable`. Only the values of the
 * common options are checked here. The adapter checks the rest at `open`, so that a bad value stops only its own lane.
 */
export function readOptions(lane: Entry, declaration: LaneDeclaration, variables: Variables): LaneOptions {
  const given = lane.at("options").fields();
  const ruleSet = {
    ...(declaration.options ?? commonOptionRules),
    ...declaration.optionsGiven?.(given.map(({ name }) => name)),
  };
  const isKnown = (name: string): boolean => Object.hasOwn(ruleSet, name) || declaration.options === undefined;

  const options = new Map<string, unknown>();
  for (const option of given) {
    if (!isKnown(option.name)) throw unknownKey(option, ruleSet);
    const value = readValue(option, ruleOf(ruleSet, option.name) ?? anything, variables);
    checkValue(option, value, ruleOf(commonOptionRules, option.name), variables);
    options.set(option.name, value);
  }

  const overridable = lane.at("overridable").items();
  const stray = overridable.find((item) => !isKnown(item.text()));
  if (stray) {
    const advice = suggest(stray.text(), Object.keys(ruleSet), "options");
    throw stray.error(`Unknown option ${variables.hide(show(stray.text()))}. ${advice}`);
  }

  const missing = requiredKeys(ruleSet, declaration.required).find(
    (name) => !options.has(name) && !overridable.some((item) => item.text() === name),
  );
  if (missing !== undefined) throw lane.at("options", missing).error("Missing. This type of lane requires it.");
  return Object.fromEntries(options);
}
