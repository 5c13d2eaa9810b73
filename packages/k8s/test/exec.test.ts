import { createHash, randomBytes } from "node:crypto";
import { text } from "node:stream/consumers";
import { setTimeout as delay } from "node:timers/promises";
import { unwrap } from "@execenv/core";
import { labCluster, startProxy } from "@execenv/lab";
import { afterAll, describe, expect, test, vi } from "vitest";
import { Api } from "../src/cluster/api.ts";
import { findAccess } from "../src/cluster/kubeconfig.ts";
import { openExec } from "../src/exec/open-exec.ts";
import { createK8sEnv } from "../src/index.ts";
import { isolate, sandbox, stdoutOf } from "./fixtures.ts";
import { startGateway } from "./gateway.ts";

isolate();

const MIB = 2 ** 20;
const BEAT_MS = 250;
const PAST_DEADLINE_MS = 6 * BEAT_MS;

let owner;
afterAll(() => owner?.destroy());

async function sharedPod() {
  owner ??= createK8sEnv({ kubeconfig: labCluster().kubeconfig, image: labCluster().images.gnu });
  return unwrap(await owner.connect()).pod;
}

/** A bare channel, with no engine on it. */
async function channelTo(
  { onTestFinished },
  script,
  { kubeconfig = labCluster().kubeconfig, container = "sandbox" } = {},
) {
  const api = new Api(await findAccess({ kubeconfig }), BEAT_MS);
  onTestFinished(() => api.close());
  const target = { namespace: "sandboxes", name: await sharedPod(), container };
  const channel = await openExec(api, target, ["sh", "-c", script], {
    intervalMs: BEAT_MS,
    otherConnectionsWork: async () => true,
    reportStall() {},
  });
  onTestFinished(() => channel.close());
  return channel;
}

describe.concurrent.for(["v5.channel.k8s.io", "v4.channel.k8s.io"])("with %s", (protocol) => {
  test("the end of stdin loses no output or status, and more than one message can hold arrives whole", async (context) => {
    const { kubeconfig, protocols } = await startGateway(context, { protocol });
    const { env } = sandbox(context, { pod: await sharedPod(), kubeconfig });
    const run = unwrap(await env.exec("wc -c; sleep 1; echo end; exit 3", { stdin: "abcde" }));
    expect(run).toMatchObject({ stdout: "5\nend\n", exitCode: 3 });
    const content = randomBytes(33 * MIB);
    unwrap(await env.writeFile(protocol, content));
    expect(await stdoutOf(env, `md5sum <${protocol} && rm ${protocol}`)).toBe(
      `${createHash("md5").update(content).digest("hex")}  -\n`,
    );
    expect([...protocols]).toEqual([protocol]);
  });

  test("a channel that has ended its input still gets its output and status", async (context) => {
    const reader = protocol.startsWith("v5") ? "cat" : "head -c 3";
    const channel = await channelTo(
      context,
      `${reader}; echo err >&2; exit 7`,
      await startGateway(context, { protocol }),
    );
    channel.stdin.end("abc");
    expect(await Promise.all([text(channel.stdout), text(channel.stderr), channel.exited])).toEqual([
      "abc",
      "err\n",
      7,
    ]);
  });
});

describe.concurrent("a channel", () => {
  test("that is not read holds its program back, and is not taken for stalled", async (context) => {
    // Like the engine's shells, the program outlives its output. If it exited first, a ping could make the node reset
    // the connection, and drop what is still in transit.
    const channel = await channelTo(context, `head -c ${64 * MIB} /dev/zero; touch written; read -r line`);
    await delay(PAST_DEADLINE_MS);
    expect(channel.stdout.readableLength).toBeLessThan(MIB);
    expect(unwrap(await owner.exists("written"))).toBe(false);
    let size = 0;
    for await (const chunk of channel.stdout) {
      size += chunk.length;
      if (size === 64 * MIB) channel.stdin.write("\n");
    }
    expect([size, await channel.exited]).toEqual([64 * MIB, 0]);
  });

  test("whose program does not read holds its writer back, and is not taken for stalled", async (context) => {
    const channel = await channelTo(context, "until [ -f go ]; do sleep 0.1; done; wc -c");
    // Larger than any message that the server takes. How many fit into the sockets on the way is the kernel's choice.
    const piece = Buffer.alloc(48 * MIB);
    let written = 0;
    do {
      channel.stdin.write(piece);
      written += piece.length;
      await delay(PAST_DEADLINE_MS);
    } while (channel.stdin.writableLength === 0 && written < 5 * piece.length);
    expect(channel.stdin.writableLength).toBe(piece.length);
    channel.stdin.end();
    unwrap(await owner.writeFile("go", ""));
    expect(await text(channel.stdout)).toBe(`${written}\n`);
  });

  test("that closes with no status has no exit code", async (context) => {
    await using proxy = await startProxy({ port: labCluster().port });
    const channel = await channelTo(context, "echo up; cat", { kubeconfig: labCluster().kubeconfigVia(proxy.port) });
    channel.stdout.once("data", () => proxy.cut());
    expect(await channel.exited).toBeUndefined();
  });

  test("that is refused gives the status and the server's words", async (context) => {
    const refused = channelTo(context, "true", { container: "other" });
    await expect(refused).rejects.toThrow(/\(HTTP 400\): container other is not valid for pod/);
  });
});

test("a blocked event loop is not taken for a stalled connection", async (context) => {
  const channel = await channelTo(context, "cat");
  await delay(BEAT_MS);
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, PAST_DEADLINE_MS);
  await delay(BEAT_MS);
  channel.stdin.end("ok");
  expect([await text(channel.stdout), await channel.exited]).toEqual(["ok", 0]);
});

test("while a stream's reader lags, its output is held in the pod and not in the cluster's sockets", async () => {
  await sharedPod();
  await using command = owner.execStream("exec yes");
  await command[Symbol.asyncIterator]().next();
  await vi.waitFor(async () => expect(await stdoutOf(owner, "cat /proc/[0-9]*/stat 2>&1; true")).toContain("(cat) T"), {
    timeout: 20_000,
  });
});
