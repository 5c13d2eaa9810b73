import { createTools } from "@execenv/agent";
import { LANE_NAMES, needs } from "@execenv/lab";
import { expect, test } from "vitest";
import { createLaneEnv } from "../conformance/lanes.ts";

test.for(LANE_NAMES.filter((name) => !/^ssh-|^k8s-/.test(name)))(
  "run carries cd and exports over on %s",
  async (name, context) => {
    needs(context, name);
    await using env = createLaneEnv(name, {});
    const run = async (command) => (await createdRun.execute({ command })).text;
    const [createdRun] = createTools(env);
    expect(await run(`cd /dev; export A="it's\nhere"; echo out; echo err >&2; exit 3`)).toBe(
      "out\nerr\n[exit code 3]\n[The working folder is now /dev]",
    );
    expect(await run('echo "$PWD $A"; unset A')).toBe("/dev it's\nhere\n[exit code 0]");
    expect(await run('echo "${A-gone}"')).toBe("gone\n[exit code 0]");
  },
);
