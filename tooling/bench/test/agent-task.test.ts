import { cpSync } from "node:fs";
import { expect, onTestFinished, test } from "vitest";
import { agentTask, SOURCE } from "../src/lanes/agent-task.ts";
import { host } from "../src/lanes/host.ts";
import { Rig } from "../src/rig.ts";

/** Runs the task by `node:fs` and a bare spawn, with some calls replaced. Gives the number of calls. */
async function runTask(faults) {
  const rig = new Rig();
  onTestFinished(() => rig.close());
  const { env, tuned } = await host.open(rig, "loopback");
  cpSync(SOURCE, env.cwd, { recursive: true });
  const calls = agentTask({ ...tuned.client, ...faults }, env.cwd);
  for (const call of calls) await call();
  return calls.length;
}

test("the agent task makes 200 calls on today's sources, and accepts the right answers", async () => {
  expect(await runTask({})).toBe(200);
});

test.each([
  ["exec", { exitCode: 0, stdout: "", stderr: "" }],
  ["read", Buffer.alloc(0)],
  ["write", undefined],
  ["size", 0],
  ["list", []],
])("the agent task fails a client whose %s does nothing", async (call, answer) => {
  await expect(runTask({ [call]: async () => answer })).rejects.toMatchObject({
    code: expect.stringMatching(/ASSERTION|ENOENT/),
  });
});
