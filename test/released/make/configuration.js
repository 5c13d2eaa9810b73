import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { Ajv } from "ajv";
import { parse } from "yaml";
import { fixture } from "./output.js";

/** It is a function, so a file can only list it as overridable. */
const ONLY_FROM_CODE = "onPullProgress";

/** The configuration is written by hand. This checks that the schema accepts it, and has no key that it lacks. */
export function checkConfiguration() {
  const schema = JSON.parse(readFileSync("packages/lanes/schema.json", "utf8"));
  const config = parse(readFileSync(fixture("configuration/execenv.yaml"), "utf8"), { merge: true });
  const isValid = new Ajv({ strictTypes: false }).compile(schema);
  assert.ok(isValid(config), JSON.stringify(isValid.errors));

  function usesEveryKey({ properties = {} }, values) {
    const isUsed = (key) => key === ONLY_FROM_CODE || values.some((value) => key in Object(value));
    const unused = Object.keys(properties).filter((key) => !isUsed(key));
    assert.deepEqual(unused, []);
  }
  const { lane } = schema.definitions;
  const lanes = Object.values(config.lanes);
  usesEveryKey(schema, [config]);
  usesEveryKey(lane, lanes);
  for (const [key, section] of Object.entries(lane.properties)) {
    const sections = lanes.map((each) => each[key]);
    usesEveryKey(section, sections);
  }
  for (const rule of lane.allOf) {
    const options = lanes.filter(({ type }) => type === rule.if.properties.type.const).map((each) => each.options);
    usesEveryKey(rule.then.properties.options, options);
  }
}
