import { readdirSync, readFileSync } from "node:fs";
import { LANE_NAMES, labLanes, startBackEnds } from "@execenv/lab";
import { Ajv } from "ajv";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { createLanes } from "../src/index.ts";

const read = (path) => readFileSync(new URL(path, import.meta.url), "utf8");
const schema = JSON.parse(read("../schema.json"));
const isValid = new Ajv({ strictTypes: false }).compile(schema);

startBackEnds(...LANE_NAMES);

test("the schema accepts the lab's lanes and every configuration in the docs", () => {
  const pages = ["README.md", ...readdirSync(new URL("../../../docs", import.meta.url)).map((name) => `docs/${name}`)];
  const blocks = pages
    .filter((page) => page.endsWith(".md"))
    .flatMap((page) => [...read(`../../../${page}`).matchAll(/```yaml\n(# execenv.yaml\n.*?)```/gs)]);
  expect(blocks.length).toBeGreaterThan(5);
  for (const config of [{ version: 1, lanes: labLanes() }, ...blocks.map(([, text]) => parse(text))]) {
    expect(isValid(config) || isValid.errors).toBe(true);
  }
});

test.each([
  [true, { type: "docker", options: { image: "a", pull: "${PULL:-never}" }, pool: { warm: "${WARM:-2}" }, cache: {} }],
  [true, { type: "host", options: null, snapshots: { store: ".", exclude: ["a"] }, scratchpad: false }],
  [false, { type: "docker", options: { imaeg: "a" } }],
  [false, { type: "ssh", options: { host: "a", port: "many" } }],
  [false, { type: "host", overridable: ["image"] }],
  [false, { type: "host", cache: {} }],
  [false, { type: "host", pool: { size: 1 } }],
  [false, { type: "host", snapshots: {} }],
  [false, { type: "host", policy: { commands: "yes" } }],
  [false, { options: {} }],
  [
    true,
    { type: "docker", options: { network: false, execTimeoutMs: "5m" }, snapshots: { store: ".", maxBytes: "2Gi" } },
  ],
  [false, { type: "host", options: { execTimeoutMs: "5min" } }],
  [false, { type: "docker", options: { resources: { memroy: "1Gi" } } }],
  [false, { type: "docker", options: { mounts: [{ type: "tmpfs", target: "/a", source: "b" }] } }],
  [true, { extends: { type: "host", pool: {}, snapshots: { store: "." } }, pool: null, snapshots: { keep: 1 } }],
  [false, { extends: { type: "host" }, pool: { size: 1 } }],
])("the schema and the loader both say %s to %j", (verdict, a) => {
  const config = { $schema: "./schema.json", version: 1, "x-note": [], lanes: { a } };
  expect([isValid(config), createLanes(config, { warm: false }).ok]).toEqual([verdict, verdict]);
});

test("every key that an editor offers has a description", () => {
  const { properties, allOf } = schema.definitions.lane;
  const mappings = [{ properties }, ...Object.values(properties), ...allOf.map(({ then }) => then.properties.options)];
  const keysOf = (mapping) =>
    [mapping, ...(mapping.items?.anyOf ?? [])]
      .flatMap(({ properties = {} }) => Object.entries(properties))
      // The fields of Docker's Engine API are described by its own reference.
      .flatMap(([name, value]) => [[name, value], ...(name === "createOptions" ? [] : keysOf(value))]);
  const keys = mappings.flatMap(keysOf);
  expect(keys.map(([name]) => name)).toEqual(expect.arrayContaining(["pids", "noexec"]));
  expect(keys.length).toBeGreaterThan(100);
  expect(keys.filter(([, { description }]) => !description).map(([name]) => name)).toEqual([]);
});
