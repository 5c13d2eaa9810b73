import { randomBytes } from "node:crypto";
import { unwrap } from "@execenv/core";
import { needs } from "@execenv/lab";
import { describe, expect, test, vi } from "vitest";
import { run } from "../sessions/fixtures.ts";
import { recovered, settled } from "./invariants.ts";
import { killAll, seenFromOutside, TARGETS } from "./targets.ts";

/** `npm test` runs this file too, on two lanes and with no restart of what other tests use. */
const LANES = process.env.EXECENV_STRESS ? Object.keys(TARGETS) : ["ssh", "docker-busybox"];
const RESTARTS = {
  ssh: ["sshd"],
  docker: ["dockerd", "containerd"],
  k8s: ["kube-apiserver", "kubelet", "containerd"],
  adb: ["server"],
  device: ["hub", "executor"],
};
/** How many more processes the limit allows. With a negative number, a fork fails even after some processes have exited. */
const ROOM = [-100, 0, 1, 2, 3, 5];
const PATIENTLY = { timeout: 120_000, interval: 500 };
const OLD = "old\n";
const NEW = randomBytes(100_000).toString("hex");

const gives = (pick, expected) => (value) => expect(pick(value)).toEqual(expected);
const same = (value) => value;
const names = (entries) => entries.map(({ name }) => name);

/** Each call, with the check of its answer if it has one. */
const QUESTIONS = {
  exists: [(env) => env.exists("d/kept"), gives(same, true)],
  read: [(env) => env.readTextFile("d/kept"), gives(same, OLD)],
  info: [(env) => env.fileInfo("d/kept"), gives(({ size }) => size, OLD.length)],
  list: [(env) => env.listDir("d"), gives(names, ["kept", "link"])],
  walk: [(env) => env.walk("d"), gives(({ entries, complete }) => [entries.length, complete], [2, true])],
  resolve: [(env) => env.canonicalPath("d/link"), gives((path) => path.split("/").at(-1), "kept")],
  echo: [(env) => env.exec("echo ok; exit 3"), gives(({ exitCode, stdout }) => [exitCode, stdout], [3, "ok\n"])],
  input: [
    (env) => env.exec(["cat"], { stdin: NEW }),
    gives(({ exitCode, stdout }) => [exitCode, stdout === NEW], [0, true]),
  ],
};

/** Each call, the command that shows its effect, and what that prints before and after. */
const CHANGES = {
  run: [(env) => env.exec("echo x >>runs"), "cat runs", "", "x\n"],
  smallWrite: [(env) => env.writeFile("small", "new\n"), "cat small", OLD, "new\n"],
  largeWrite: [(env) => env.writeFile("large", NEW.repeat(6)), "cat large", OLD, NEW.repeat(6)],
  append: [(env) => env.appendFile("log", "x"), "cat log", OLD, `${OLD}x`],
  rename: [(env) => env.renameFile("from", "to"), "cat to", "", OLD],
  remove: [(env) => env.remove("tree", { recursive: true }), "ls -d tree", "tree\n", ""],
  folder: [(env) => env.createDir("made"), "ls -d made", "", "made\n"],
};

const LAY_OUT = `mkdir d tree; ln -s kept d/link; : >runs; for f in d/kept tree/f small large log from; do echo old >$f; done`;

async function prepare(context, name) {
  // The need "own-docker" is met only with root and cgroup v1, which these tests need.
  needs(context, name, name === "k8s" ? "own-k8s" : "own-docker");
  const own = (server) => (context.onTestFinished(() => server.stop()), server);
  const { env, restart, isOurs } = await TARGETS[name](own, { keepAliveMs: 1000 });
  context.onTestFinished(() => env.destroy());
  await run(env, LAY_OUT);
  return { env, restart, target: seenFromOutside((await run(env, "readlink /proc/self/ns/pid")).trim(), isOurs) };
}

/**
 * Makes every call. None may return a wrong result or an error about its file. Returns a function that checks the
 * calls' effects.
 */
async function callAll(env, { atOnce }) {
  const results = {};
  const calls = Object.entries({ ...QUESTIONS, ...CHANGES }).map(([name, [call]]) => async () => {
    results[name] = await settled(call(env)).catch((cause) =>
      Promise.reject(new Error(`${name}: ${cause}`, { cause })),
    );
  });
  if (atOnce) await Promise.all(calls.map((call) => call()));
  else for (const call of calls) await call();
  for (const [name, { ok, value, error }] of Object.entries(results)) {
    if (ok) QUESTIONS[name]?.[1](value);
    else
      expect(error.code, `${name}: ${error.message}`).toMatch(
        /^(transport_lost|connect_failed|spawn_error|environment_lost)$/,
      );
  }
  async function checkChanges() {
    for (const [name, [, command, before, after]] of Object.entries(CHANGES)) {
      const { ok, error } = results[name];
      const found = await recovered(env, command);
      const state = found === after ? "changed" : found === before ? "unchanged" : "torn";
      expect(ok ? ["changed"] : error.mayHaveRun ? ["changed", "unchanged"] : ["unchanged"], name).toContain(state);
    }
  }
  return { checkChanges, failures: Object.values(results).filter(({ ok }) => !ok).length };
}

async function expectNoProcessLeft(env, target) {
  await env.destroy();
  await vi.waitFor(() => expect(target.ours().map(target.describe)).toEqual([]), { timeout: 15_000 });
}

describe.for(LANES)("on %s", (name) => {
  test.concurrent.for(ROOM)(
    "with room for %i more processes, each call is right or says why not",
    async (room, context) => {
      const { env, target } = await prepare(context, name);
      const lift = target.limit(room);
      const { checkChanges, failures } = await callAll(env, { atOnce: false }).finally(lift);
      if (room < 0) expect(failures, "The limit has not been felt.").toBeGreaterThan(0);
      await checkChanges();
      await expectNoProcessLeft(env, target);
    },
  );

  test("a command that uses up the processes is killed at its timeout", async (context) => {
    const { env, target } = await prepare(context, name);
    const lift = target.limit(40);
    try {
      // A shell may exit when a fork fails, so the leader has made all of its own before the others begin.
      const forker = "until [ -e go ]; do :; done; while :; do sleep 300 & done";
      const flood = `trap '' TERM; for n in 1 2 3 4 5 6; do (${forker}) & done; : >go; exec sleep 300`;
      expect((await settled(env.exec(flood, { timeoutMs: 3000 }))).error).toMatchObject({ code: "timeout" });
      const sleepers = () =>
        target
          .pids()
          .map(target.describe)
          .filter((line) => line.includes("sleep 300"));
      await vi.waitFor(() => expect(sleepers()).toEqual([]), PATIENTLY);
      expect(await recovered(env, "echo ok")).toBe("ok\n");
    } finally {
      lift();
    }
  });

  test("the env goes on when its shells are killed and its temporary folder is deleted", async (context) => {
    const { env, target } = await prepare(context, name);
    const folder = unwrap(await env.createTempDir());
    await run(env, ["rm", "-r", folder.replace(/(execenv-[^/]+).*/, "$1")]);
    const calling = callAll(env, { atOnce: true });
    await env.exists("d");
    const shells = target.ours();
    killAll(shells);
    expect(shells).not.toEqual([]);
    await (await calling).checkChanges();
    unwrap(await env.writeFile(unwrap(await env.createTempFile()), "x"));
    await expectNoProcessLeft(env, target);
  });

  test.for(RESTARTS[name] ?? [])(
    "after a restart of %s, the env goes on, unless that has ended its sandbox",
    async (daemon, context) => {
      const { env, restart, target } = await prepare(context, name);
      const command = env.execStream("echo x >>starts; echo up; sleep 5; exit 3");
      await command[Symbol.asyncIterator]().next();
      const [{ checkChanges }] = await Promise.all([callAll(env, { atOnce: true }), restart(daemon, target)]);
      const ended = await settled(command.wait());
      const back = await vi.waitFor(async () => {
        const result = await settled(env.exec("cat starts"));
        return result.error?.retryable ? Promise.reject(result.error) : result;
      }, PATIENTLY);
      expect(back.ok, back.error?.message).toBe(daemon !== "dockerd");
      if (back.ok) {
        expect([back.value.stdout, ended.ok ? ended.value.exitCode : 3]).toEqual(["x\n", 3]);
        await checkChanges();
      } else expect(back.error.code, back.error.message).toBe("environment_lost");
      await expectNoProcessLeft(env, target);
    },
  );
});
