import { execFileSync } from "node:child_process";
import { randomBytes, randomInt } from "node:crypto";
import { once } from "node:events";
import { mkdtempSync, readdirSync, rmSync, symlinkSync } from "node:fs";
import { connect, createServer, Server } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { buffer, text } from "node:stream/consumers";
import { unwrap } from "@execenv/core";
import { createHostEnv } from "@execenv/host";
import { needs, startSshd, startTarget } from "@execenv/lab";
import { createCommandEnv } from "@execenv/posix";
import { createSshEnv } from "@execenv/ssh";
import { describe, test, vi } from "vitest";

// These targets share this machine's loopback, so their servers can do what no shell script can.

async function overSsh(context, settings) {
  needs(context, "sshd");
  const sshd = await startSshd(settings);
  context.onTestFinished(() => sshd.stop());
  return createSshEnv({ host: "lab", configFile: sshd.configFile });
}

async function inUserland(context, settings) {
  needs(context, "target");
  const target = await startTarget(settings);
  context.onTestFinished(() => target.stop());
  return createCommandEnv({ argv: target.argv, cwd: target.cwd });
}

/** An env on this machine whose PATH has every program except perl. */
function withPython(context) {
  const bin = mkdtempSync(join(tmpdir(), "execenv-ports-"));
  context.onTestFinished(() => rmSync(bin, { recursive: true }));
  const names = readdirSync("/usr/bin").filter((name) => name !== "perl");
  context.skip(!names.includes("python3") && process.env.CI !== "true", "This needs /usr/bin/python3. Install it.");
  for (const name of names) symlinkSync(`/usr/bin/${name}`, join(bin, name));
  execFileSync(join(bin, "python3"), ["-V"]);
  return createCommandEnv({ argv: ["env", "-i", `PATH=${bin}`], cwd: "/" });
}

const WITHOUT_RELAYS = "bin=$(mktemp -d); ln -s /usr/bin/* $bin; rm -f $bin/{perl,python3,nc,bash}; PATH=$bin";

const WAYS = {
  host: () => createHostEnv(),
  OpenSSH: (context) => overSsh(context, {}),
  "OpenSSH, with no relay to fall back on": (context) => overSsh(context, { rc: WITHOUT_RELAYS }),
  Dropbear: (context) => overSsh(context, { server: "dropbear" }),
  "perl, where SSH forbids forwarding": (context) => overSsh(context, { config: ["AllowTcpForwarding no"] }),
  python3: withPython,
  "BusyBox's nc": (context) => inUserland(context, { userland: "busybox" }),
  "toybox's nc": (context) => inUserland(context, { userland: "mksh-toybox" }),
  bash: (context) => inUserland(context, { userland: "dash-gnu", with: ["bash"] }),
};

/** Ports below the range that the kernel assigns, and below the range that the conformance suite picks from. */
let nextQuietPort = randomInt(10_000, 19_000);

/**
 * Finds a port that is free on both loopback addresses. For `::1` the kernel may assign a port that is in use on
 * 127.0.0.1, which a forward tries first.
 */
async function quietPort() {
  const port = nextQuietPort++;
  const probe = createServer().listen(port, "127.0.0.1");
  try {
    await once(probe, "listening");
  } catch (error) {
    if (error.code !== "EADDRINUSE") throw error;
    return quietPort();
  }
  await once(probe.close(), "close");
  return port;
}

/** Gives a function that connects, through the env, to a port where `serve` makes a server on each of the hosts. */
async function forward(context, env, serve, hosts = ["127.0.0.1"]) {
  context.onTestFinished(() => env.destroy());
  const targetPort = await quietPort();
  for (const host of hosts) {
    const server = createServer({ allowHalfOpen: true }, (socket) => serve(socket.on("error", () => {})));
    await once(server.listen(targetPort, host), "listening");
    context.onTestFinished(() => void server.close());
  }
  const { port } = unwrap(await env.forwardPort(targetPort));
  return () => connect({ host: "127.0.0.1", port, allowHalfOpen: true }).on("error", () => {});
}

describe.concurrent.for(Object.keys(WAYS))("by way of %s", (way) => {
  test("bytes flow both ways at once, and a client that leaves frees the server's connection", async (context) => {
    const sent = randomBytes(8 * 2 ** 20);
    const closings = [];
    const dial = await forward(context, await WAYS[way](context), (socket) => {
      closings.push(new Promise((resolve) => socket.on("close", resolve)));
      socket.pipe(socket);
    });
    const socket = dial();
    socket.write(sent);
    const chunks = [];
    for await (const chunk of socket.iterator({ destroyOnReturn: false })) {
      chunks.push(chunk);
      if (socket.bytesRead === sent.length && socket.readableLength === 0) break;
    }
    context.expect(Buffer.concat(chunks).equals(sent)).toBe(true);
    socket.resetAndDestroy();
    await closings[0];
  });

  test("a server on ::1 alone is reached", async (context) => {
    const dial = await forward(context, await WAYS[way](context), (socket) => socket.end("six"), ["::1"]);
    context.expect(await text(dial())).toBe("six");
  });

  test.for(["127.0.0.1", "::ffff:127.0.0.1"])("a server on %s goes before one on ::1", async (host, context) => {
    const dial = await forward(context, await WAYS[way](context), (socket) => socket.end(socket.localAddress), [
      host,
      "::1",
    ]);
    context.expect(await text(dial())).toBe(host);
  });

  if (/nc$|^bash$/.test(way)) return;

  test("a server that has closed its side still gets what the client sends", async (context) => {
    const received = [];
    const dial = await forward(context, await WAYS[way](context), (socket) =>
      received.push(buffer(socket.end("done"))),
    );
    const socket = dial();
    await once(socket.resume(), "end");
    socket.end("late");
    context.expect(String(await received[0])).toBe("late");
  });
});

test("on the host, a port cannot be forwarded to itself", async ({ expect }) => {
  await using env = createHostEnv();
  const port = await quietPort();
  const { error } = await env.forwardPort(port, { localPort: port });
  expect(error).toMatchObject({ code: "invalid", reason: "port_in_use", message: expect.stringContaining("itself") });
});

test.for(["SSH", "a relay"])("over %s to this machine, a port cannot be forwarded to itself", async (way, context) => {
  await using env = await (way === "SSH" ? overSsh(context, {}) : inUserland(context, { userland: "busybox" }));
  const port = await quietPort();
  const { error } = await env.forwardPort(port, { localPort: port });
  context.expect(error).toMatchObject({ code: "invalid", reason: "port_in_use" });
});

test("a target with a loopback of its own can have a port forwarded to the same number", async (context) => {
  needs(context, "root");
  await using env = createCommandEnv({ argv: ["unshare", "--net"] });
  const port = await quietPort();
  context.expect(unwrap(await env.forwardPort(port, { localPort: port })).port).toBe(port);
});

test("a free local port is never the target's, though the system offers it", async ({ expect, onTestFinished }) => {
  await using env = createHostEnv();
  const port = await quietPort();
  const listen = vi.spyOn(Server.prototype, "listen").mockImplementationOnce(function (address) {
    return this.listen({ ...address, port });
  });
  onTestFinished(() => listen.mockRestore());
  const forwarded = unwrap(await env.forwardPort(port));
  expect(forwarded.port).not.toBe(port);
  await expect(text(connect(forwarded.port, forwarded.host))).rejects.toMatchObject({ code: "ECONNRESET" });
});

const NO_WAY = {
  "no relay": (context) => inUserland(context, { userland: "dash-gnu" }),
  "bash and no dd": (context) => inUserland(context, { userland: "dash-gnu", with: ["bash"], without: ["dd"] }),
  "no relay behind an SSH server that forbids forwarding": (context) =>
    overSsh(context, { rc: WITHOUT_RELAYS, config: ["AllowTcpForwarding no"] }),
};

test.for(Object.keys(NO_WAY))("with %s, supports says no, and the error says what to install", async (way, context) => {
  await using env = await NO_WAY[way](context);
  const { error } = await env.forwardPort(8080);
  context
    .expect(error)
    .toMatchObject({ code: "not_supported", message: context.expect.stringContaining("Install perl") });
  context.expect(env.supports("ports")).toBe(false);
});
