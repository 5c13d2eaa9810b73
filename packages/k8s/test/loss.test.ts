import { unwrap } from "@execenv/core";
import { IMAGES, labCluster, startProxy } from "@execenv/lab";
import { describe, expect, test, vi } from "vitest";
import { admin, foreignPod, idle, inCore, isolate, SOON, sandbox, stdoutOf } from "./fixtures.ts";
import { startGateway } from "./gateway.ts";

isolate();

const lost = (reason) => ({ code: "environment_lost", reason, retryable: false });

/** Gives the error of a command that is running when `disturb` is called. */
async function errorDuring(env, disturb) {
  const { pod } = unwrap(await env.connect());
  let disturbing = Promise.resolve();
  const { error } = await env.exec("echo up; sleep 30", { onStdout: () => void (disturbing = disturb(pod)) });
  await disturbing;
  return error;
}

describe.concurrent("a sandbox that is gone", () => {
  test.for([
    ["deleted", (pod) => admin("DELETE", inCore(`pods/${pod}`)), "removed"],
    ["deleted by force", (pod) => admin("DELETE", inCore(`pods/${pod}`), { gracePeriodSeconds: 0 }), "removed"],
    [
      "evicted",
      (name) =>
        admin("POST", inCore(`pods/${name}/eviction`), {
          apiVersion: "policy/v1",
          kind: "Eviction",
          metadata: { name },
        }),
      "evicted",
    ],
  ])("because it was %s fails that call and every later one", async ([, disturb, reason], context) => {
    // Only the pod tells of an eviction, so it must still be there when the env looks.
    const finalizers = reason === "evicted" ? ["execenv.test/kept"] : [];
    const { env, leavesNothing } = sandbox(context, { podTemplate: { metadata: { finalizers } } });
    const path = inCore(`pods/${String(unwrap(await env.connect()).pod)}`);
    const error = await errorDuring(env, disturb);
    if (reason === "evicted") await admin("PATCH", path, { metadata: { finalizers: null } });
    expect(error).toMatchObject({ ...lost(reason), mayHaveRun: true, partial: { stdout: "up\n" } });
    await leavesNothing();
    expect((await env.exists("/")).error).toMatchObject(lost(reason));
  });

  test("is noticed although its channels stay open, as when its node has vanished", async (context) => {
    const containers = [idle("main", { command: ["sleep", "600"] })];
    const pod = await foreignPod(context, { containers });
    const { env } = sandbox(context, { pod, keepAliveMs: 500 });
    const error = await errorDuring(env, () => admin("DELETE", inCore(`pods/${pod}`), { gracePeriodSeconds: 20 }));
    expect(error).toMatchObject(lost("removed"));
    expect((await admin("GET", inCore(`pods/${pod}`))).status.containerStatuses[0].state).toHaveProperty("running");
  });

  test("because it ran out of memory says so, unless only the command died", async (context) => {
    const volumes = [{ name: "workspace", emptyDir: { medium: "Memory", sizeLimit: "1Gi" } }];
    const { env } = sandbox(context, {
      image: IMAGES.gnu,
      resources: { memory: "64Mi" },
      podTemplate: { spec: { volumes } },
    });
    unwrap(await env.writeFile("mark", "1"));
    expect(unwrap(await env.exec("head -c 300000000 /dev/zero | tail")).exitCode).toBe(137);
    expect(unwrap(await env.readTextFile("mark"))).toBe("1");
    // With cgroup v1 the kernel ends one process at a time. This makes the first one its choice.
    const { error } = await env.exec(
      "echo 1000 >/proc/1/oom_score_adj; echo 999 >/proc/self/oom_score_adj; head -c 300000000 /dev/zero >fill; sleep 30",
    );
    expect(error).toMatchObject({ ...lost("oom"), message: expect.stringContaining("OOMKilled") });
  });

  test("is not mistaken for a pod that has taken its name, nor for its own restarted container", async (context) => {
    const cases = [
      [
        "removed",
        async (name) => {
          await admin("DELETE", inCore(`pods/${name}`), { gracePeriodSeconds: 0 });
          await foreignPod(context, { name });
        },
      ],
      ["stopped", (pod) => sandbox(context, { pod }).env.exec("kill 1")],
    ];
    await Promise.all(
      cases.map(async ([reason, replace]) => {
        const pod = await foreignPod(context);
        let isAway = false;
        const gateway = await startGateway(context, { onRequest: (_, response) => isAway && response.destroy() });
        const { env } = sandbox(context, { pod, kubeconfig: gateway.kubeconfig });
        const before = unwrap(await env.connect()).containerId;
        // It learns nothing until the successor runs.
        isAway = true;
        await replace(pod);
        await vi.waitUntil(async () => {
          const [status] = (await admin("GET", inCore(`pods/${pod}`))).status.containerStatuses ?? [];
          return status?.state.running && status.containerID !== before;
        }, SOON);
        isAway = false;
        await vi.waitFor(
          async () => expect((await env.exec("touch /entered")).error).toMatchObject(lost(reason)),
          SOON,
        );
        expect(unwrap(await sandbox(context, { pod }).env.exists("/entered"))).toBe(false);
      }),
    );
  });
});

describe.concurrent("a sandbox that is still there", () => {
  async function behindProxy(context, options) {
    const proxy = await startProxy({ port: labCluster().port });
    context.onTestFinished(() => proxy.stop());
    return { proxy, ...sandbox(context, { kubeconfig: labCluster().kubeconfigVia(proxy.port), ...options }) };
  }

  /** Until the watchdog runs, the pod's slow start counts against the lease. */
  async function awaitWatchdog(env) {
    unwrap(await env.exec("until ls /tmp/execenv-*/watchdog.*; do sleep 0.1; done", { timeoutMs: SOON.timeout }));
  }

  test("is reached again after a cut, a reset while idle, and the death of the engine's shells", async (context) => {
    const { env, proxy } = await behindProxy(context);
    unwrap(await env.writeFile("mark", "1"));
    expect(await errorDuring(env, () => proxy.cut())).toMatchObject({ code: "transport_lost", mayHaveRun: true });
    expect(await stdoutOf(env, "cat mark")).toBe("1");
    proxy.cut();
    await vi.waitFor(async () => expect(await stdoutOf(env, "cat mark")).toBe("1"), SOON);
    expect((await env.exec("kill -9 -1; sleep 30")).error).toMatchObject({ code: "transport_lost" });
    expect(await stdoutOf(env, "cat mark")).toBe("1");
  });

  test("is given up when the connection stalls, in a quiet command and in an upload, and reached again", async (context) => {
    const { env, proxy } = await behindProxy(context, { keepAliveMs: 300 });
    const stalled = { code: "transport_lost", message: expect.stringContaining("stopped answering pings") };
    expect(await errorDuring(env, () => proxy.stall())).toMatchObject(stalled);
    proxy.resume();
    await vi.waitFor(async () => unwrap(await env.writeFile("mark", "1")), SOON);
    const upload = env.execStream("echo up; cat >big", { stdin: "pipe" });
    await upload[Symbol.asyncIterator]().next();
    proxy.stall();
    await upload.write(Buffer.alloc(500_000));
    expect((await upload.wait()).error).toMatchObject(stalled);
    proxy.resume();
    await vi.waitFor(async () => expect(await stdoutOf(env, "cat mark")).toBe("1"), SOON);
  });

  // With the short lease, the engine closes the idle connections before they are seen to stall.
  test.for([{ keepAliveMs: 300 }, { keepAliveMs: 2000, leaseMs: 6000 }])(
    "is given up when its connections are stranded in an upload, though new ones work, with %o",
    async (options, context) => {
      const { env, proxy } = await behindProxy(context, options);
      await awaitWatchdog(env);
      const upload = env.execStream("echo up; cat >big", { stdin: "pipe" });
      await upload[Symbol.asyncIterator]().next();
      unwrap(await env.writeFile("mark", "1"));
      proxy.strand();
      await upload.write(Buffer.alloc(500_000));
      expect((await upload.wait()).error).toMatchObject({ code: "transport_lost", mayHaveRun: true });
      await vi.waitFor(async () => expect(await stdoutOf(env, "cat mark")).toBe("1"), SOON);
    },
  );

  test("keeps a command whose input is backed up, though a renewal of the lease is late", async (context) => {
    const { env } = sandbox(context, { keepAliveMs: 1000, leaseMs: 9000 });
    await awaitWatchdog(env);
    const stopsTheEngine = "kill -STOP -1; sleep 11; kill -CONT -1; wc -c";
    expect(unwrap(await env.exec(stopsTheEngine, { stdin: Buffer.alloc(8_000_000) })).stdout).toBe("8000000\n");
  });

  test("keeps a quiet command behind a proxy that closes idle connections", async (context) => {
    const { env, proxy } = await behindProxy(context, { keepAliveMs: 500 });
    unwrap(await env.connect());
    proxy.closeWhenIdle(2000);
    expect(await stdoutOf(env, "sleep 4; echo ok")).toBe("ok\n");
  });
});
