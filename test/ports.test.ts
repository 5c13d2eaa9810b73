import { execFileSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { mkdtempSync, readdirSync, rmSync, symlinkSync } from "node:fs";
import { connect, createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { buffer, text } from "node:stream/consumers";
import { unwrap } from "@execenv/core";
import { createHostEnv } from "@execenv/host";
import { needs, startSshd, startTarget } from "@execenv/lab";
import { createCommandEnv } from "@execenv/posix";
import { createSshEnv } from "@execenv/ssh";
import { describe, test } from "vitest";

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

/** This machine, with every program but perl. */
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

/** Gives a function that connects, through the env, to a server that `serve` makes. */
async function forward(context, env, serve, host = "127.0.0.1") {
  context.onTestFinished(() => env.destroy());
  const server = createServer({ allowHalfOpen: true }, (socket) => serve(socket.on("error", () => {})));
  await once(server.listen(0, host), "listening");
  context.onTestFinished(() => void server.close());
  const { port } = unwrap(await env.forwardPort(server.address().port));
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
    const dial = await forward(context, await WAYS[way](context), (socket) => socket.end("six"), "::1");
    context.expect(await text(dial())).toBe("six");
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
