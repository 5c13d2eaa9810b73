import { execFile } from "node:child_process";
import { randomUUID } from "node:crypto";
import { connect, createServer } from "node:net";
import { promisify } from "node:util";
import { unwrap } from "@execenv/core";
import { IMAGES, labDocker } from "@execenv/lab";
import { expect, test } from "vitest";
import {
  containerOf,
  daemonPort,
  envWith,
  errorOf,
  isolateEachTest,
  leftovers,
  listen,
  outputOf,
  recordingLogger,
  socketPath,
  startContainer,
  testLabels,
} from "./fixtures.ts";

isolateEachTest();

/** Resolves once the command runs, with its outcome still to come. */
async function sleeping(env) {
  let outcome;
  await new Promise((onStdout) => (outcome = env.exec("echo up; sleep 30", { onStdout })));
  return { outcome };
}

test("destroy removes the env's own container, once, and no other", async () => {
  const logger = recordingLogger();
  const [mine, other] = [envWith({ logger }), envWith()];
  const [, { id }] = await Promise.all([containerOf(mine), containerOf(other)]);
  await Promise.all([mine.destroy(), mine.destroy()]);
  await mine.destroy();
  expect(await leftovers()).toEqual([id]);
  expect(await outputOf(other, "echo ok")).toBe("ok");
  expect(logger.lines).toEqual([]);
});

test.each([
  ["is created", /^POST \S+\/containers\/create/],
  ["starts", /^POST \S+\/containers\/\w+\/start/],
  ["gets its first shell", /^POST \S+\/exec\/\w+\/start/],
  ["gets its workspace", /^PUT \S+\/archive/],
])("an abort while the container %s leaves nothing", async (_, request) => {
  const controller = new AbortController();
  const port = await daemonPort((sent) => request.test(sent) && controller.abort());
  const env = envWith({ dockerHost: `tcp://127.0.0.1:${port}`, image: IMAGES.unknownUser });
  expect((await errorOf(env.connect(controller.signal))).code).toBe("aborted");
  await env.destroy();
  expect(await leftovers()).toEqual([]);
});

test("a container whose creation was never confirmed is found and removed", async () => {
  const seen = [];
  const port = await daemonPort((sent, client) => {
    seen.push(sent.split(" ")[0]);
    if (sent.includes('"Entrypoint"')) client.destroy();
  });
  const error = await errorOf(envWith({ dockerHost: `tcp://127.0.0.1:${port}` }).connect());
  expect(error).toMatchObject({ code: "connect_failed", reason: "no_daemon", retryable: true });
  expect(seen).toContain("DELETE");
  expect(await leftovers()).toEqual([]);
});

test("a removal whose connection is cut is asked for again", async () => {
  let removals = 0;
  const port = await daemonPort((sent, client) => sent.startsWith("DELETE") && ++removals === 1 && client.destroy());
  const logger = recordingLogger();
  const env = envWith({ dockerHost: `tcp://127.0.0.1:${port}`, logger });
  unwrap(await env.connect());
  await env.destroy();
  expect([removals, logger.lines]).toEqual([2, []]);
  await expect.poll(leftovers, { timeout: 20_000 }).toEqual([]);
});

/** A way to the lab's daemon on which the first pauses fail, as they can on a busy machine with cgroup v1. */
async function daemonThatCannotFreeze(failures) {
  const body = JSON.stringify({
    message: "Cannot pause container: OCI runtime pause failed: unable to freeze: unknown",
  });
  const refusal = `HTTP/1.1 500 Error\r\nContent-Type: application/json\r\nContent-Length: ${body.length}\r\n\r\n${body}`;
  const server = createServer({ noDelay: true, allowHalfOpen: true }, (client) => {
    const daemon = connect({ path: socketPath(), allowHalfOpen: true }).on("error", () => client.destroy());
    client.on("data", (chunk) => {
      if (/^POST \S+\/pause/.test(chunk.toString("latin1")) && failures-- > 0) client.write(refusal);
      else daemon.write(chunk);
    });
    for (const event of ["end", "error", "close"]) client.on(event, () => daemon.end());
    daemon.pipe(client);
  });
  return `tcp://127.0.0.1:${await listen(server)}`;
}

test("a suspend outlasts a runtime that fails to freeze the container a few times", async () => {
  const env = envWith({ dockerHost: await daemonThatCannotFreeze(3) });
  const container = await containerOf(env);
  unwrap(await env.suspend());
  expect((await container.inspect()).State.Status).toBe("paused");
});

test("a suspend whose container never freezes may be tried again, and the env carries on", async () => {
  const env = envWith({ dockerHost: await daemonThatCannotFreeze(Number.POSITIVE_INFINITY) });
  unwrap(await env.writeFile("notes", "kept"));
  expect(await errorOf(env.suspend())).toMatchObject({ reason: "timeout", retryable: true });
  expect(await outputOf(env, "cat notes")).toBe("kept");
});

test("a name that is taken fails the connect, and its container stays", async () => {
  const name = `test-${randomUUID()}`;
  const { id } = await startContainer({ name });
  expect((await errorOf(envWith({ createOptions: { name } }).connect())).message).toContain("already in use");
  expect(await leftovers()).toEqual([id]);
});

test.each([
  ["removed", "removed", (container) => container.remove({ force: true })],
  ["stopped", "stopped", (container) => container.stop({ t: 50 })],
  ["restarted", "stopped", (container) => container.restart({ t: 50 })],
])("a container that is %s from outside is lost for good", async (_, reason, act) => {
  const env = envWith();
  const { outcome } = await sleeping(env);
  await act(await containerOf(env));
  const error = await errorOf(outcome);
  expect(error).toMatchObject({ code: "environment_lost", reason, retryable: false, mayHaveRun: true });
  expect((await errorOf(env.exists("/"))).code).toBe("environment_lost");
  await env.destroy();
  expect(await leftovers()).toEqual([]);
});

test("out of memory is exit 137 if only the command died, and a lost env if the container did", async () => {
  const env = envWith({ resources: { memory: "64Mi" } });
  const hog = "head -c 300000000 /dev/zero | tail";
  unwrap(await env.writeFile("mark", "1"));
  expect(unwrap(await env.exec(hog)).exitCode).toBe(137);
  expect(unwrap(await env.readTextFile("mark"))).toBe("1");
  const error = await errorOf(env.exec(`echo 1000 >/proc/1/oom_score_adj; ${hog}; sleep 30`));
  expect(error).toMatchObject({ code: "environment_lost", reason: "oom" });
  expect((await errorOf(env.readTextFile("mark"))).reason).toBe("oom");
});

test("an attached container keeps its user and folder, and runs on after destroy without the env's processes", async () => {
  const name = `test-${randomUUID()}`;
  const container = await startContainer({ name, User: "1234", WorkingDir: "/etc" });
  const env = envWith({ container: name });
  expect(await outputOf(env, "id -u; pwd; sleep 77 >/dev/null 2>&1 &")).toBe("1234\n/etc");
  expect(unwrap(await env.connect())).toMatchObject({ id: container.id, name, owned: false });
  await env.destroy();
  const asRoot = envWith({ container: container.id.slice(0, 12), user: 0 });
  expect(await outputOf(asRoot, "id -u; ps | grep -c 'sleep 7[7]' || :")).toBe("0\n0");
  await using bound = unwrap(await asRoot.openBound("/etc/passwd"));
  expect(Buffer.from(unwrap(await bound.read({ length: 5 }))).toString()).toBe("root:");
});

test("an env does not carry on in its container after a restart, nor in another of the same name", async () => {
  const name = `test-${randomUUID()}`;
  const first = await startContainer({ name });
  const before = envWith({ container: name });
  unwrap(await before.connect());
  await first.restart({ t: 0 });
  expect(await errorOf(before.exec("true"))).toMatchObject({ code: "environment_lost", reason: "stopped" });

  const after = envWith({ container: name });
  unwrap(await after.connect());
  await first.remove({ force: true });
  await startContainer({ name });
  expect(await errorOf(after.exists("/"))).toMatchObject({ code: "environment_lost", reason: "removed" });
});

test("attaching says why a container cannot be used, and leaves it as it is", async () => {
  const container = await startContainer();
  const failureOf = (name) => errorOf(envWith({ container: name }).connect());
  const refusal = (reason, retryable) => ({ code: "connect_failed", reason, retryable });
  expect(await failureOf("no-such-container")).toMatchObject(refusal("not_found", false));
  expect(await failureOf(container.id.slice(0, 8))).toMatchObject(refusal("not_found", false));
  const stranger = await errorOf(envWith({ container: container.id, user: "stranger" }).connect());
  expect(stranger.message).toContain("unable to find user stranger");
  expect(stranger).toMatchObject(refusal("refused", false));
  await container.pause();
  expect(await failureOf(container.id)).toMatchObject(refusal("paused", true));
  await container.unpause();
  await outputOf(envWith({ container: container.id }), "mv /usr/bin/sh /usr/bin/gone");
  expect(await failureOf(container.id)).toMatchObject(refusal("no_shell", false));
  await container.stop({ t: 0 });
  expect(await failureOf(container.id)).toMatchObject(refusal("stopped", false));
  expect(await leftovers()).toEqual([container.id]);
});

test("after destroy nothing keeps the process alive, and DEBUG prints no login", async () => {
  const options = { dockerHost: labDocker().dockerHost, image: IMAGES.busybox, labels: testLabels(), network: "none" };
  const script = `
    import { createDockerEnv } from "@execenv/docker";
    const options = ${JSON.stringify(options)};
    const env = createDockerEnv(options);
    const { value } = await env.exec("echo ok");
    await env.destroy();
    const auth = { username: "me", password: "hunter2" };
    await createDockerEnv({ ...options, image: "127.0.0.1:1/absent", auth }).connect();
    process.on("exit", () => console.log(value.stdout.trim()));
    setTimeout(() => console.log("still alive"), 500).unref();`;
  const argv = ["--input-type=module", "--eval", script];
  const settings = { cwd: import.meta.dirname, env: { ...process.env, DEBUG: "*" } };
  expect(await promisify(execFile)(process.execPath, argv, settings)).toEqual({ stdout: "ok\n", stderr: "" });
});
