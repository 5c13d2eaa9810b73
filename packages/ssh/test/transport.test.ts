import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { buffer, text } from "node:stream/consumers";
import { describe, expect, onTestFinished, test } from "vitest";
import { resolveEndpoint } from "../src/config/endpoint.ts";
import { describeLocalUser } from "../src/config/local-user.ts";
import { createConnector } from "../src/connection/connector.ts";
import { SshTransport } from "../src/transport.ts";
import {
  behindProxy,
  direct,
  isolateEachTest,
  never,
  outputOf,
  provision,
  recordingLogger,
  serverForTest,
  sharedServer,
} from "./fixtures.ts";

const MIB = 1024 * 1024;
const PATIENT = { timeout: 20_000 };

isolateEachTest();
const servers = { openssh: sharedServer(), dropbear: sharedServer({ server: "dropbear" }) };

/** A transport through a proxy, which closes spare connections after `idleCloseMs`. */
async function proxied(server, { idleCloseMs, ...overrides } = {}) {
  const { proxy, options } = await behindProxy(server, overrides);
  const connect = createConnector(await resolveEndpoint(options, describeLocalUser(), never), recordingLogger());
  const transport = new SshTransport(await connect(never), connect, idleCloseMs);
  onTestFinished(() => transport.close());
  return { proxy, transport };
}

async function echoes(channel) {
  channel.stdin.write("ping");
  return String(await once(channel.stdout, "data")) === "ping";
}

/** A channel whose output no one reads and whose input cannot all be sent. */
async function clogged(transport) {
  const channel = await transport.open(["cat"]);
  const written = new Promise((resolve) => channel.stdin.write(Buffer.alloc(32 * MIB), resolve));
  await expect.poll(() => channel.stdout.readableLength, PATIENT).toBeGreaterThan(0);
  return { channel, written };
}

test.for(["bash", "zsh", "fish", "tcsh", "dash"])(
  "an argv arrives unchanged through a %s login",
  async (loginShell) => {
    const { transport } = await provision(direct(await serverForTest({ loginShell })));
    const words = [
      "",
      "a b",
      "it's",
      "a\\\\b\\",
      "x!y",
      "!!",
      "$HOME",
      "`id`",
      "(a)",
      "*",
      "~",
      "=ls",
      "%1",
      "{a,b}",
      '"',
      "é#",
    ];
    expect(await outputOf(transport, ["printf", "%s\\n", ...words])).toBe(`${words.join("\n")}\n`);
    await expect(transport.open(["echo", "a\nb"])).rejects.toMatchObject({ code: "invalid" });
  },
);

describe.for(Object.keys(servers))("on %s", (kind) => {
  test("a channel carries bytes both ways, with stderr, end of input and the status", async () => {
    const { transport } = await provision(direct(await servers[kind]()));
    const channel = await transport.open(["sh", "-c", "cat; echo end >&2; exit 3"]);
    const sent = randomBytes(8 * MIB);
    channel.stdin.write(sent.subarray(0, 5));
    channel.stdin.end(sent.subarray(5));
    const [received, stderr] = await Promise.all([buffer(channel.stdout), text(channel.stderr)]);
    expect(received.equals(sent)).toBe(true);
    expect([stderr, await channel.exited]).toEqual(["end\n", 3]);
    expect(await (await transport.open(["sh", "-c", "kill -9 $$"])).exited).toBe(137);
  });

  test("a paused channel holds back little, and slows no other", async () => {
    const { transport } = await provision(direct(await servers[kind]()));
    const paused = await transport.open(["head", "-c", String(24 * MIB), "/dev/zero"]);
    let ended = false;
    void paused.exited.then(() => (ended = true));
    expect(await outputOf(transport, ["head", "-c", String(32 * MIB), "/dev/zero"])).toHaveLength(32 * MIB);
    expect(ended).toBe(false);
    expect(await buffer(paused.stdout)).toHaveLength(24 * MIB);
  });

  test("closing channels in full flow or clogged ends their programs, and spares the others", async () => {
    const { transport } = await proxied(await serverForTest({ server: kind }), { idleCloseMs: 50 });
    const bystander = await transport.open(["cat"]);
    for (let round = 0; round < 4; round++) {
      const { channel, written } = await clogged(transport);
      await channel.close();
      await channel.close();
      expect(await written).toBeInstanceOf(Error);
      expect(await channel.exited).toBeUndefined();
      const flowing = await transport.open(["yes"]);
      await once(flowing.stdout, "data");
      await flowing.close();
    }
    const survivors = ["sh", "-c", "grep -lx -e cat -e yes /proc/[0-9]*/comm | wc -l"];
    await expect.poll(() => outputOf(transport, survivors), PATIENT).toBe("1\n");
    expect(await echoes(bystander)).toBe(true);
  });

  test("channels open while the programs of others end", async () => {
    const { transport } = await provision(direct(await servers[kind]()));
    const inTurn = async () => {
      for (let round = 0; round < 15; round++) expect(await outputOf(transport, ["echo", "x"])).toBe("x\n");
    };
    await Promise.all([inTurn(), inTurn(), inTurn()]);
  });

  test("seventy channels can be open at once", async () => {
    const { proxy, transport } = await proxied(await servers[kind]());
    const channels = await Promise.all(Array.from({ length: 70 }, () => transport.open(["cat"])));
    expect(await Promise.all(channels.map(echoes))).not.toContain(false);
    // OpenSSH allows ten channels. Whether Dropbear gets more than one depends on its version.
    expect(kind === "openssh" ? [7] : [1, 70]).toContain(proxy.open);
  });
});

test.for([1, 2])("with MaxSessions %i more connections open, and the spare ones close", async (limit) => {
  const { proxy, transport } = await proxied(await serverForTest({ config: [`MaxSessions ${limit}`] }), {
    idleCloseMs: 50,
  });
  const channels = await Promise.all(Array.from({ length: 12 }, () => transport.open(["cat"])));
  expect(await Promise.all(channels.map(echoes))).not.toContain(false);
  expect(proxy.open).toBe(12 / limit);
  for (const channel of channels.slice(1)) await channel.close();
  await expect.poll(() => proxy.open, PATIENT).toBe(1);
  expect(await echoes(channels[0])).toBe(true);
  for (let round = 0; round < 10; round++) expect(await outputOf(transport, ["echo", "x"])).toBe("x\n");
});

test("a closed channel whose program does not end blocks no channel, and its connection is given up", async () => {
  const { proxy, transport } = await proxied(await serverForTest({ config: ["MaxSessions 1"] }), { idleCloseMs: 50 });
  await (await transport.open(["sleep", "60"])).close();
  expect(await echoes(await transport.open(["cat"]))).toBe(true);
  await expect.poll(() => [proxy.connections, proxy.open], PATIENT).toEqual([2, 1]);
});

test("a server that allows no channel is an error, and not a flood of connections", async () => {
  const { proxy, transport } = await proxied(await serverForTest({ config: ["MaxSessions 0"] }));
  const outcomes = await Promise.allSettled([transport.open(["sh"]), transport.open(["sh"])]);
  for (const { reason } of outcomes) expect(reason.message).toContain("MaxSessions");
  expect(proxy.connections).toBe(1);
});

test("a channel survives the renewal of keys", async () => {
  const { transport } = await provision(direct(await serverForTest({ config: ["RekeyLimit 256K"] })));
  const channel = await transport.open(["cat"]);
  const sent = randomBytes(3 * MIB);
  channel.stdin.end(sent);
  expect((await buffer(channel.stdout)).equals(sent)).toBe(true);
});

test("a lost connection closes even a clogged channel, and the next open reconnects", async () => {
  const { proxy, transport } = await proxied(await servers.openssh());
  const { channel, written } = await clogged(transport);
  const closed = once(channel.stdout, "close");
  proxy.cut();
  await expect(channel.exited).rejects.toMatchObject({ code: "transport_lost", retryable: true });
  await closed;
  expect(await written).toBeInstanceOf(Error);
  await channel.close();
  expect(await Promise.all([1, 2, 3].map(() => outputOf(transport, ["echo", "x"])))).toEqual(Array(3).fill("x\n"));
  expect(proxy.connections).toBe(2);
});

test("keep-alives notice a stalled connection, also for a channel that is still opening", async () => {
  const { proxy, transport } = await proxied(await servers.openssh(), { keepAliveMs: 1000 });
  const channel = await transport.open(["cat"]);
  proxy.stall();
  await expect(transport.open(["cat"])).rejects.toMatchObject({ code: "transport_lost", reason: "keep_alive" });
  await expect(channel.exited).rejects.toMatchObject({ reason: "keep_alive" });
  proxy.resume();
  expect(await outputOf(transport, ["echo", "x"])).toBe("x\n");
});

test("a blocked event loop is not taken for a dead server", async () => {
  const { transport } = await proxied(await servers.openssh(), { keepAliveMs: 1000 });
  const channel = await transport.open(["cat"]);
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 4500);
  expect(await echoes(channel)).toBe(true);
});

test("an open that is aborted leaves no channel behind", async () => {
  const { proxy, transport } = await proxied(await serverForTest());
  const controller = new AbortController();
  proxy.stall();
  const opening = transport.open(["cat"], { abortSignal: controller.signal });
  controller.abort();
  await expect(opening).rejects.toMatchObject({ code: "aborted" });
  proxy.resume();
  await expect.poll(() => outputOf(transport, ["sh", "-c", "grep -lx cat /proc/[0-9]*/comm"]), PATIENT).toBe("");
});

test("closing on a stalled connection ends channels and logins in progress, and refuses new ones", async () => {
  const { proxy, transport } = await proxied(await servers.openssh());
  const lost = await transport.open(["cat"]);
  proxy.cut();
  await expect(lost.exited).rejects.toMatchObject({ code: "transport_lost" });
  proxy.stall();
  const opening = transport.open(["cat"]).catch((error) => error);
  await expect.poll(() => proxy.connections, PATIENT).toBe(2);
  await transport.close();
  expect((await opening).code).toBe("aborted");
  await expect(transport.open(["cat"])).rejects.toMatchObject({ code: "destroyed" });
});
