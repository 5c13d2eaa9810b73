import { cpSync, mkdirSync, readFileSync, symlinkSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { unwrap } from "@execenv/core";
import { labAdb, labDocker, labE2b, labLanes, needs } from "@execenv/lab";
import { loadLanes } from "@execenv/lanes";
import { Ajv } from "ajv";
import { test } from "vitest";
import { parse } from "yaml";
import { createLaneEnv } from "../conformance/lanes.ts";
import { scratch } from "../copy/trees.ts";
import { CHECKOUT } from "../root-package.ts";
import { run } from "../sessions/fixtures.ts";
import { fixturePath, fixtureText } from "./fixtures.ts";

const config = parse(fixtureText("configuration/execenv.yaml"), { merge: true });

async function load(context, variables = {}) {
  const folder = scratch(context);
  cpSync(fixturePath("configuration"), folder, { recursive: true });
  for (const name of ["store", "workspaces", "shared"]) mkdirSync(join(folder, name));
  symlinkSync(join(CHECKOUT, "node_modules"), join(folder, "node_modules"));
  const lanes = unwrap(await loadLanes(join(folder, "execenv.yaml"), { variables, warm: false }));
  context.onTestFinished(() => lanes.close());
  return lanes;
}

test("the schema accepts the released configuration", ({ expect }) => {
  const schema = JSON.parse(readFileSync(join(CHECKOUT, "packages/lanes/schema.json"), "utf8"));
  const isValid = new Ajv({ strictTypes: false }).compile(schema);
  expect(isValid(config) || isValid.errors).toBe(true);
});

test("the released configuration loads, and each adapter accepts the options of its lanes", async (context) => {
  const lanes = await load(context);
  const kinds = {};
  for (const name of lanes.names) {
    // An adapter checks its options as it makes an env, and connects only on first use.
    await using env = unwrap(await lanes.factory(name))();
    kinds[name] = env.kind;
  }
  const types = Object.entries(config.lanes).map(([name, { type }]) => [name, type === "niced" ? "command" : type]);
  context.expect(kinds).toEqual(Object.fromEntries(types));
  context.expect(lanes.defaultLane).toBe("host");
});

async function sshVariables() {
  const { port, privateKey } = labLanes().ssh.options;
  await using env = createLaneEnv("ssh");
  const { hostKeyFingerprint } = unwrap(await env.connect());
  return { SSH_PORT: String(port), SSH_PRIVATE_KEY: privateKey, SSH_FINGERPRINT: hostKeyFingerprint };
}

test.concurrent.for([
  { lane: "host" },
  { lane: "command" },
  { lane: "niced" },
  { lane: "ssh", need: "ssh", home: "/home/lab", variables: sshVariables },
  {
    lane: "docker",
    need: "own-docker",
    home: "/",
    variables: () => ({ IMAGE: labDocker().images.busybox, DOCKER_HOST: labDocker().dockerHost }),
  },
  {
    lane: "e2b",
    need: "e2b",
    home: "/home/user",
    variables: () => ({ E2B_API_KEY: labE2b().apiKey, E2B_URL: labE2b().apiUrl }),
  },
  {
    lane: "adb",
    need: "adb",
    home: "/",
    variables: () => ({ ADB_SERIAL: labAdb().serial, ADB_SERVER: labAdb().server }),
  },
])("the released configuration's lane $lane opens, and its values mean the same", async (row, context) => {
  if (row.need) needs(context, row.need);
  const lanes = await load(context, { HOME_DIR: row.home ?? homedir(), ...(await row.variables?.()) });
  const env = unwrap(await lanes.open(row.lane));
  const shown = await run(env, 'echo "$VERSION $CI $LITERAL $FALLBACK ${LANG-unset} $FROM_INIT"');
  context.expect(shown).toBe("1.10 true ${HOME} default unset yes\n");
});
