// Makes the JSON Schema of the configuration file from the tables that read it, and the comments on the options' types.
// It compares that with the committed schema. With --update, it rewrites it.
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { ROOT } from "./workspaces.ts";

type Schema = Record<string, unknown>;
type Kinds = Record<string, string | readonly string[]>;
interface Section {
  fields: Record<string, { kinds: readonly string[] }>;
}
interface Traits {
  options: Kinds;
  cacheKeys?: string[];
}

const FILE = join(ROOT, "packages/lanes/schema.json");
const VARIABLE = { $ref: "#/definitions/variable" };
const SCALAR = { type: ["string", "number", "boolean"] };
const LIST = { type: "array", items: SCALAR };

/** `object` is absent, since only code can give one. */
const KINDS: Record<string, Schema[]> = {
  string: [{ type: "string" }],
  localPath: [{ type: "string" }],
  number: [{ type: "number" }, { type: "string", pattern: "^-?\\d+(\\.\\d+)?$" }, VARIABLE],
  boolean: [{ type: "boolean" }, { type: "string", pattern: "^(true|false)$" }, VARIABLE],
  strings: [LIST],
  localPaths: [LIST],
  argv: [LIST],
  variables: [{ type: "object", additionalProperties: { type: [...SCALAR.type, "null"] } }],
  any: [{}],
};

async function built<Module>(path: string): Promise<Module> {
  return (await import(pathToFileURL(join(ROOT, "packages/lanes/dist", path)).href)) as Module;
}

/** The comment on each member of an interface, and the words that it may be. */
function membersOf(source: string, name: string): Map<string, Schema> {
  const text = readFileSync(join(ROOT, "packages", source), "utf8");
  const [, body] = new RegExp(`(?:interface|const) ${name}\\b[^{]*\\{\\n(.*?)\\n\\}`, "s").exec(text) ?? [];
  if (body === undefined) throw new Error(`${source} has no interface ${name}.`);
  const members = [...body.matchAll(/^ {2}\/\*\*(.*?)\*\/\n {2}(?:readonly )?(\w+)\??:([^\n]*)/gms)];
  return new Map(
    members.map(([, comment = "", member = "", type = ""]) => {
      const words = /^( \|? ?"[\w-]+")+( \| undefined)?;$/.test(type) ? type.match(/(?<=")[\w-]+(?=")/g) : null;
      const description = comment.replace(/\s*\n\s*\*?/g, "").trim();
      return [member, { description, ...(words && { anyOf: [{ enum: words }, VARIABLE] }) }];
    }),
  );
}

function mapping(kinds: Kinds, members: Map<string, Schema>, required?: string[]): Schema {
  const properties = Object.entries(kinds).flatMap(([name, kind]) => {
    const choices = [kind].flat().flatMap((one) => KINDS[one] ?? []);
    return choices.length === 0
      ? []
      : [[name, { ...(choices.length > 1 ? { anyOf: choices } : choices[0]), ...members.get(name) }]];
  });
  return { type: "object", required, properties: Object.fromEntries(properties), additionalProperties: false };
}

async function section(name: string, members: Map<string, Schema>, required?: string[]): Promise<Schema> {
  const { fields } = (await built<Record<string, Section>>(`config/${name}.js`))[`${name}Section`] as Section;
  return mapping(Object.fromEntries(Object.entries(fields).map(([key, { kinds }]) => [key, kinds])), members, required);
}

const { builtInTypes } = await built<{ builtInTypes: Record<string, { schema: Traits }> }>("adapters/built-in.js");
const { optionTable } = await built<{ optionTable(this: void, schema: Traits): Kinds }>("config/options.js");
const shape = (name: string): Map<string, Schema> => membersOf("lanes/src/config/shape.ts", name);
const [root, lane] = [shape("LanesConfig"), shape("LaneConfig")];
const common = membersOf("core/src/contract/common-options.ts", "commonOptionRules");

const ofEachType = Object.entries(builtInTypes).map(([type, { schema }]) => {
  const source =
    type === "command" ? "posix/src/command-env.ts" : `${type}/src/${type === "device" ? "env/" : ""}options.ts`;
  const name = type === "command" ? "CommandEnvOptions" : `${type[0]?.toUpperCase()}${type.slice(1)}Options`;
  const options = mapping(optionTable(schema), new Map([...common, ...membersOf(source, name)]));
  const properties = {
    options: { ...options, type: ["object", "null"] },
    overridable: { items: { anyOf: [{ enum: Object.keys(optionTable(schema)) }, VARIABLE] } },
    ...(!schema.cacheKeys && { cache: false }),
  };
  // oxlint-disable-next-line unicorn/no-thenable -- It is JSON Schema's keyword.
  return { if: { properties: { type: { const: type } }, required: ["type"] }, then: { properties } };
});

const described = (members: Map<string, Schema>, properties: Record<string, Schema>): Schema =>
  Object.fromEntries(Object.entries(properties).map(([name, value]) => [name, { ...value, ...members.get(name) }]));

const schema = {
  $schema: "http://json-schema.org/draft-07/schema#",
  title: "execenv configuration",
  type: "object",
  required: ["version", "lanes"],
  additionalProperties: false,
  properties: described(root, {
    $schema: { type: "string" },
    version: { enum: [1, "1"] },
    defaultLane: SCALAR,
    adapters: { type: ["object", "null"], additionalProperties: { type: "string" } },
    lanes: { type: "object", minProperties: 1, additionalProperties: { $ref: "#/definitions/lane" } },
  }),
  definitions: {
    variable: { type: "string", pattern: "\\$\\{\\w" },
    lane: {
      type: "object",
      required: ["type"],
      additionalProperties: false,
      properties: described(lane, {
        type: { anyOf: [{ enum: Object.keys(builtInTypes) }, { type: "string" }] },
        options: { type: ["object", "null"] },
        overridable: { type: ["array", "null"] },
        policy: await section("policy", membersOf("guard/src/policy/policy.ts", "Policy"), ["commands"]),
        pool: await section("pool", shape("PoolConfig")),
        snapshots: await section("snapshots", shape("SnapshotsConfig"), ["store"]),
        cache: await section("cache", shape("CacheConfig")),
        scratchpad: { anyOf: KINDS.boolean },
      }),
      allOf: ofEachType,
    },
  },
};

const text = `${JSON.stringify(schema, undefined, 2)}\n`;
if (process.argv.includes("--update")) writeFileSync(FILE, text);
else if (readFileSync(FILE, "utf8") !== text) {
  console.error("packages/lanes/schema.json is out of date. Run: npm run api");
  process.exitCode = 1;
}
