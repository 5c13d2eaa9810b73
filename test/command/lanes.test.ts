// The command adds options of its own to a lane's, so each type and mode of lane is tried through it.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { unwrap } from "@execenv/core";
import { LANE_NAMES, labLanes, needs } from "@execenv/lab";
import { createLanes } from "@execenv/lanes";
import { expect, test } from "vitest";
import { scratch } from "../copy/trees.ts";
import { CHECKOUT } from "../root-package.ts";
import { runProgram } from "../run-program.ts";

const BIN = join(CHECKOUT, "apps/cli/bin/execenv.js");
const ONE_OF_EACH_TYPE = ["host", "ssh", "dash-gnu", "docker", "k8s", "e2b", "adb", "device"];

function commandOn(context, lane) {
  const cwd = scratch(context);
  writeFileSync(join(cwd, "execenv.json"), JSON.stringify({ version: 1, lanes: { a: lane } }));
  const env = { PATH: process.env.PATH, HOME: scratch(context) };
  return (...args) => runProgram([BIN, ...args], { cwd, env });
}

test.for(LANE_NAMES.filter((name) => ONE_OF_EACH_TYPE.includes(name)))(
  "exec works on the lane %s",
  async (name, context) => {
    needs(context, name);
    expect(await commandOn(context, labLanes()[name])("exec", "--", "echo", "ran")).toBe("ran\n");
  },
);

test.for([
  ["docker", ({ id }) => ({ container: id })],
  ["k8s", ({ pod }) => ({ pod })],
  ["e2b", ({ sandboxId }) => ({ sandboxId })],
])("exec, cp, doctor and ps work on a %s lane that attaches", async ([name, attachTo], context) => {
  needs(context, name);
  const lane = labLanes()[name];
  await using lanes = unwrap(createLanes({ version: 1, lanes: { lane } }));
  const owner = unwrap(await lanes.open());
  unwrap(await owner.writeFile("note", "of the owner"));
  const options = {
    ...lane.options,
    image: undefined,
    template: undefined,
    ...attachTo(unwrap(await owner.connect())),
  };
  const execenv = commandOn(context, { ...lane, options });

  expect(await execenv("exec", "--", "cat", "note")).toBe("of the owner");
  await execenv("cp", "execenv.json", "a:copied");
  expect(unwrap(await owner.exists("copied"))).toBe(true);
  expect(await execenv("doctor")).toContain(`a (${lane.type}): ok`);
  expect(JSON.parse(await execenv("ps", "--json"))).toMatchObject({ lanes: ["a"], failures: [] });
});
