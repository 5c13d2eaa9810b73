import { annotated, type Rule, type Shape } from "./rule.ts";

type JsonSchema = Record<string, unknown>;

/** A rule with a description, which `jsonSchemaOf` includes. */
export function described<R extends Rule>(description: string, rule: R): R {
  return annotated(rule, { description });
}

/** The JSON Schema of the values that a rule accepts. It leaves out the checks that `refine` has added. */
export function jsonSchemaOf({ shape, description }: Rule): JsonSchema {
  const keywords = Object.entries({ ...(shape && keywordsOf(shape)), description });
  return Object.fromEntries(keywords.filter(([, value]) => value !== undefined));
}

function keywordsOf(shape: Shape): JsonSchema {
  switch (shape.kind) {
    case "string":
    case "boolean":
      return { type: shape.kind };
    case "number":
    case "integer":
      return { type: shape.kind, minimum: shape.minimum, maximum: shape.maximum };
    case "enum":
      return { type: typeof shape.values[0], enum: [...shape.values] };
    case "list":
      return { type: "array", items: jsonSchemaOf(shape.item) };
    case "fields": {
      const properties = Object.entries(shape.fields).map(([name, rule]) => [name, jsonSchemaOf(rule)]);
      const required = [...shape.required];
      return { type: "object", properties: Object.fromEntries(properties), required, additionalProperties: false };
    }
    default:
      throw new TypeError(`A rule of the kind "${shape.kind}" has no JSON Schema at run time.`);
  }
}
