import { expect, test } from "vitest";
import { checkOptions, objectOf, refine, required, rules } from "../src/adapter.ts";
import { described, jsonSchemaOf, optional, structOf } from "../src/internal.ts";

test("an option is required if its rule is marked so, or if the caller names it", () => {
  const ruleSet = { host: required(rules.text), port: rules.integer(1) };
  expect(() => checkOptions("create", {}, ruleSet)).toThrow('create: Option "host" is required.');
  expect(() => checkOptions("create", { host: "a" }, ruleSet, ["port"])).toThrow('Option "port" is required.');
  expect(objectOf(ruleSet)({ port: 1 })).toBe('is not valid: option "host" is required');
  expect(rules.text.required).toBeUndefined();
});

test("a refinement sees only values that have passed its rule", () => {
  const word = refine(rules.text, (text) => (text.includes(" ") ? "must be one word" : undefined));
  expect([word(1), word("a b"), word("a")]).toEqual(["must be a string, not a number", "must be one word", undefined]);
});

test("a value must pass one of the choices of anyOf", () => {
  const rule = rules.anyOf(rules.boolean, rules.text);
  expect([rule(true), rule("a"), rule("")]).toEqual([undefined, undefined, "must not be empty"]);
});

test("a struct ignores unknown fields, and requires all that are not optional", () => {
  const rule = structOf({ id: rules.text, size: optional(rules.integer(0)) });
  expect(rule({ id: "a", later: 1 })).toBeUndefined();
  expect(rule({ size: 1 })).toBe('has a field "id" that must be a string, not undefined');
});

test("the rules that check an object also give its JSON Schema", () => {
  const rule = objectOf({
    path: required(described("The file.", rules.path)),
    lines: rules.listOf(rules.integer(1, 9)),
    mode: rules.oneOf("a", "b"),
  });
  expect(jsonSchemaOf(rule)).toStrictEqual({
    type: "object",
    properties: {
      path: { type: "string", description: "The file." },
      lines: { type: "array", items: { type: "integer", minimum: 1, maximum: 9 } },
      mode: { type: "string", enum: ["a", "b"] },
    },
    required: ["path"],
    additionalProperties: false,
  });
});
