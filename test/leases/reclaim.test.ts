import { randomUUID } from "node:crypto";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { unwrap } from "@execenv/core";
import { labCluster, needs, startBackEnds } from "@execenv/lab";
import { Sandbox } from "e2b";
import { describe, expect, test, vi } from "vitest";
import { docker, e2bAccess, kubectl } from "../clients.ts";
import { scratch } from "../copy/trees.ts";
import { CHECKOUT } from "../root-package.ts";
import { runProgram } from "../run-program.ts";
import { labLane, lanesOf, run, startReplica } from "../sessions/fixtures.ts";

/**
 * Each function creates a sandbox that has the test's label but is not execenv's. It returns a function that removes
 * the sandbox, and fails if it is already gone.
 */
const STRANGERS = {
  async docker(labels, { id }) {
    // This container inherits all of execenv's labels from the committed image.
    const { Id: Image } = await docker().getContainer(id).commit({ pause: false });
    const container = await docker().createContainer({ Image, Labels: labels });
    return () => container.remove().then(() => docker().getImage(Image).remove());
  },
  async k8s(_labels, { pod }) {
    const { labels } = JSON.parse(await kubectl("get", "pod", pod, "--output=json")).metadata;
    const name = `test-${randomUUID()}`;
    const pairs = Object.entries(labels).map((label) => label.join("="));
    await kubectl(
      "run",
      name,
      `--image=${labCluster().images.gnu}`,
      `--labels=${pairs.join()}`,
      "--command",
      "--",
      "sleep",
      "600",
    );
    return async () => {
      expect(await kubectl("get", "pod", name, "--output=jsonpath={.metadata.deletionTimestamp}")).toBe("");
      await kubectl("delete", "pod", name, "--wait=false", "--grace-period=1");
    };
  },
  async e2b(metadata) {
    const sandbox = await Sandbox.create("base", { ...e2bAccess(), metadata });
    return async () => expect(await Sandbox.kill(sandbox.sandboxId, e2bAccess())).toBe(true);
  },
};

/** Other tests share the back end, so each looks only at sandboxes with a label of its own. */
function setUp(context, name, options = {}) {
  needs(context, name === "e2b" ? name : `own-${name}`);
  const labels = { test: randomUUID() };
  const lane = labLane(name, { options, overridable: ["resume"] });
  const lanes = lanesOf(context, { a: lane, twin: lane, local: { type: "host" } });
  async function owner(role) {
    const replica = await startReplica(context, lane);
    expect(await replica.ask("open", { labels: { ...labels, role } })).toBe("ok");
    return replica;
  }
  const summary = (result) => {
    expect(unwrap(result).failures).toEqual([]);
    return result.value.sandboxes
      .map(({ labels, state, reason }) => [labels.role, state, reason].join(" ").trim())
      .sort();
  };
  const list = async () => summary(await lanes.listSandboxes({ labels }));
  const prune = async (more) => summary(await lanes.prune({ labels, ...more }));
  return { lane, lanes, labels, owner, list, prune };
}

startBackEnds("docker", "k8s", "e2b");

describe.concurrent.for(["docker", "k8s", "e2b"])("on %s", (name) => {
  test("prune removes a dead owner's sandbox, and neither a live owner's nor a stranger's", async (context) => {
    const { labels, owner, list, prune } = setUp(context, name);
    const [live, dead] = await Promise.all([owner("live"), owner("dead")]);
    const removeStranger = await STRANGERS[name](labels, await dead.ask("handle"));
    await dead.kill();
    const gone = ["dead abandoned owner_died"];
    expect(await prune({ dryRun: true })).toEqual(gone);
    expect(await prune({ labels: { ...labels, role: "other" } })).toEqual([]);
    expect(await list()).toEqual([...gone, "live owned"]);
    expect(await prune()).toEqual(gone);
    expect([await prune(), await list()]).toEqual([[], ["live owned"]]);
    expect([await live.ask("exec", "echo up"), await live.ask("release")]).toEqual(["up\n", "ok"]);
    await removeStranger();
  });

  test.skipIf(name === "k8s")(
    "a dead creator's sandbox stays if it is suspended, or has a new owner",
    async (context) => {
      const { lanes, owner, list, prune } = setUp(context, name);
      const [sleeper, crashed] = await Promise.all([owner("suspended"), owner("awake")]);
      const [asleep, awake] = [await sleeper.ask("suspend"), await crashed.ask("handle")];
      await Promise.all([sleeper.kill(), crashed.kill()]);
      const envs = [unwrap(await lanes.open("a", { options: { resume: awake } }))];
      expect([await prune(), await list()]).toEqual([[], ["awake owned", "suspended suspended"]]);
      envs.push(unwrap(await lanes.open("a", { options: { resume: asleep } })));
      expect([await prune(), await list()]).toEqual([[], ["awake owned", "suspended owned"]]);
      for (const env of envs) expect(await run(env, "echo up")).toBe("up\n");
    },
  );

  test.skipIf(name === "e2b")("an owner on another machine is gone once its lease has lapsed", async (context) => {
    needs(context, "root");
    const { lane, labels, list, prune } = setUp(context, name, { leaseMs: 3000 });
    const script = `import { createLanes } from "@execenv/lanes";
      const { lane, labels } = JSON.parse(process.env.SETTING);
      process.exit((await createLanes({ version: 1, lanes: { lane } }).value.open("lane", { labels })).ok ? 0 : 1);`;
    const env = { ...process.env, SETTING: JSON.stringify({ lane, labels: { ...labels, role: "far" } }) };
    // The owner runs in another PID namespace, so this process cannot check whether it is alive.
    await runProgram(
      ["unshare", "--pid", "--fork", "--mount-proc", process.execPath, "--input-type=module", "-e", script],
      { cwd: CHECKOUT, env },
    );
    expect(await prune()).toEqual([]);
    await vi.waitFor(async () => expect(await list()).toEqual(["far abandoned lease_lapsed"]), {
      timeout: 45_000,
      interval: 500,
    });
    expect([await prune(), await list()]).toEqual([["far abandoned lease_lapsed"], []]);
  });
});

test("execenv ps and prune report on docker, and go on past a lane that cannot be reached", async (context) => {
  const { lane, labels, owner } = setUp(context, "docker");
  await (await owner("line\nbreak\u2028")).kill();
  const cwd = scratch(context);
  const down = { type: "docker", options: { dockerHost: `unix://${cwd}/none.sock` } };
  writeFileSync(
    join(cwd, "execenv.json"),
    JSON.stringify({ version: 1, lanes: { down, up: { ...lane, pool: { warm: 1 } } } }),
  );
  const execenv = (...args) =>
    runProgram([join(CHECKOUT, "apps/cli/bin/execenv.js"), ...args, `--label=test=${labels.test}`], { cwd });

  await expect(execenv("ps")).rejects.toThrow(
    /ended with 125.*\nup .*abandoned.*\nexecenv: Lane "down": Cannot reach/s,
  );
  expect(await execenv("prune", "--lane=up", "--dry-run")).toMatch(
    /^LANE .*\nup .*role=line\\nbreak\\u2028.*\nWould remove 1 sandbox.\n$/,
  );
  expect(JSON.parse(await execenv("prune", "--lane=up", "--json"))).toMatchObject({
    sandboxes: [{ reason: "owner_died" }],
  });
  expect(await execenv("ps", "--lane=up")).toBe("There are no sandboxes.\n");
});

test.for(["docker", "k8s"])(
  "a pool on %s skips a sandbox that was removed, and leaves none behind",
  async (name, context) => {
    const labels = { test: randomUUID() };
    const { lanes: watcher } = setUp(context, name);
    const lanes = lanesOf(context, { a: labLane(name, { options: { labels }, pool: { warm: 2 } }) });
    const list = async () => unwrap(await watcher.listSandboxes({ labels })).sandboxes;
    await expect.poll(() => lanes.pools().a.warm, { timeout: 30_000 }).toBe(2);
    for (const sandbox of await list()) {
      await (name === "k8s"
        ? kubectl("delete", "pod", sandbox.name)
        : docker().getContainer(sandbox.id).remove({ force: true }));
    }
    expect(await run(unwrap(await lanes.open()), "echo up")).toBe("up\n");
    await lanes.close();
    expect(await list()).toEqual([]);
  },
);
