// A fixture cannot hold a sandbox. These tests rebuild one with the back end's own client, from what the release gave it.
import { readFileSync } from "node:fs";
import { unwrap } from "@execenv/core";
import { labCluster, labDocker, needs } from "@execenv/lab";
import { Sandbox } from "e2b";
import { describe, test } from "vitest";
import { docker, e2bAccess, kubectl } from "../clients.ts";
import { createLaneEnv } from "../conformance/lanes.ts";
import { labLane, lanesOf } from "../sessions/fixtures.ts";
import { fixtureJson, fixturePath } from "./fixtures.ts";

const handles = fixtureJson("handles");
const labels = fixtureJson("labels");
const suspended = fixtureJson("suspended-envs");

const temporaryFolderOf = (type) => readFileSync(fixturePath(`${type}-temporary-folder.tar.gz`));

/** The last argument of a sandbox's first process is how many seconds it waits for a lease. */
const lapsingAtOnce = (argv) => argv.with(-1, "0");

async function startContainer(context, changeEntrypoint = (argv) => argv) {
  needs(context, "own-docker");
  const settings = fixtureJson("docker-container");
  const container = await docker().createContainer({
    ...settings,
    Entrypoint: changeEntrypoint(settings.Entrypoint),
    name: handles.docker.name,
    Image: labDocker().images.busybox,
    Labels: labels.docker,
    HostConfig: { NetworkMode: "none" },
  });
  context.onTestFinished(() => container.remove({ force: true }).catch(() => {}));
  await container.start();
  return container;
}

/** Each gives a paused sandbox, as the fields of the handle that a back end chooses itself. */
const REBUILD = {
  async docker(context) {
    const container = await startContainer(context);
    await container.putArchive(temporaryFolderOf("docker"), { path: "/tmp" });
    await container.pause();
    const { Id, State } = await container.inspect();
    return { dockerHost: labDocker().dockerHost, id: Id, startedAt: State.StartedAt };
  },
  async e2b(context) {
    needs(context, "e2b");
    const sandbox = await Sandbox.create("base", { ...e2bAccess(), metadata: labels.e2b });
    context.onTestFinished(() => sandbox.kill());
    await sandbox.commands.run(`echo ${temporaryFolderOf("e2b").toString("base64")} | base64 -d | tar -xpz -C /tmp`);
    await sandbox.pause();
    return { apiUrl: e2bAccess().apiUrl, sandboxId: sandbox.sandboxId };
  },
};

const OURS = { labels: { team: "released" } };

describe.for(["docker", "e2b"])("a sandbox that the release has suspended on %s", (type) => {
  test("is listed, and resumes with its temporary files and its background commands", async (context) => {
    const { expect } = context;
    const { handle, tempFile, cursor, jobs } = suspended[type];
    const resume = { ...handle, ...(await REBUILD[type](context)) };
    const lanes = lanesOf(context, { a: labLane(type) });
    const listed = async () => unwrap(await lanes.listSandboxes(OURS)).sandboxes;
    expect(await listed()).toMatchObject([{ state: "suspended", labels: labels[type] }]);

    await using env = createLaneEnv(type, { resume });
    expect(unwrap(await env.connect())).toMatchObject(resume);
    expect(unwrap(await env.readTextFile(tempFile))).toBe("temporary");
    expect(unwrap(await env.listBackground())).toMatchObject(jobs);
    const poll = async ({ id }, options?) => unwrap(await env.pollBackground(id, options));
    expect(await poll(jobs[0])).toMatchObject({ stdout: "second\n", exitCode: 0 });
    expect(await poll(jobs[0], { cursor })).toMatchObject({ stdout: "second\n" });
    expect(await poll(jobs[1])).toMatchObject({ stderr: "an error\n", exitCode: 3 });
    expect(await listed()).toMatchObject([{ state: "owned" }]);
    await env.destroy();
    expect(await listed()).toEqual([]);
  });
});

const LAPSED = {
  docker: async (context) => (await startContainer(context, lapsingAtOnce)).wait(),
  async k8s(context) {
    needs(context, "own-k8s");
    const { pod } = handles.k8s;
    const { name, command } = fixtureJson("pod-container");
    const image = labCluster().images.busybox;
    const spec = { containers: [{ name, image, command: lapsingAtOnce(command) }] };
    const overrides = JSON.stringify({ metadata: { labels: labels.k8s }, spec });
    await kubectl("run", pod, `--image=${image}`, "--restart=Never", `--overrides=${overrides}`);
    context.onTestFinished(() => kubectl("delete", "pod", pod, "--ignore-not-found", "--wait=false"));
    await kubectl("wait", `pod/${pod}`, "--for=jsonpath={.status.phase}=Failed", "--timeout=50s");
  },
};

test.for(["docker", "k8s"])("prune removes a released %s sandbox whose lease has lapsed", async (type, context) => {
  await LAPSED[type](context);
  const lanes = lanesOf(context, { a: labLane(type) });
  const expected = { state: "abandoned", reason: "lease_lapsed", labels: labels[type] };
  context.expect(unwrap(await lanes.prune(OURS))).toMatchObject({ sandboxes: [expected], failures: [] });
  context.expect(unwrap(await lanes.listSandboxes(OURS)).sandboxes).toEqual([]);
});

// These cannot be resumed: programs only read their fields.
test.concurrent.for([
  { kind: "host", lane: "host" },
  { kind: "command", lane: "ssh-program" },
  { kind: "ssh", lane: "ssh" },
  { kind: "adb", lane: "adb" },
  { kind: "k8s", lane: "k8s-busybox" },
])("the handle of a $kind env has the version and every field of a released one", async ({ kind, lane }, context) => {
  needs(context, lane);
  await using env = createLaneEnv(lane);
  const handle = unwrap(await env.connect());
  const typesOf = (fields) => Object.fromEntries(Object.entries(fields).map(([key, value]) => [key, typeof value]));
  context.expect(handle).toMatchObject({ kind, version: handles[kind].version });
  context.expect(typesOf(handle)).toMatchObject(typesOf(handles[kind]));
});
