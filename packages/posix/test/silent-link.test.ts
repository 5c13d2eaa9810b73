import { spawn } from "node:child_process";
import { once } from "node:events";
import { Writable } from "node:stream";
import { unwrap } from "@execenv/core";
import { createPosixEnv } from "@execenv/posix";
import { expect, test, vi } from "vitest";
import { eventually } from "./jobs.ts";
import { privateEnv } from "./targets.ts";

/** A connected env on a link that can fall silent. `opensAtFailure` holds the count of opens at each failed renewal. */
async function envOnLink(context, options) {
  const { target } = await privateEnv(context, { userland: "dash-gnu" });
  const link = { hanging: false, silentUpTo: 0, opensAtFailure: [] };
  const open = vi.fn(async (argv, { abortSignal }) => {
    const number = open.mock.calls.length;
    if (link.hanging) throw await once(abortSignal, "abort");
    const child = spawn(target.argv[0], [...target.argv.slice(1), ...argv]);
    const { stdout, stderr } = child;
    child.stdin.on("error", () => {});
    const write = (bytes, _encoding, done) => (number <= link.silentUpTo ? done() : child.stdin.write(bytes, done));
    const close = () => [child.stdin, stdout, stderr].forEach((stream) => stream.destroy());
    const exited = once(child, "exit").then(([code]) => code ?? undefined);
    return { stdin: new Writable({ write }), stdout, stderr, exited, close };
  });
  const provision = async () => ({ transport: { open }, handle: { version: 1, kind: "own" }, release: async () => {} });
  const info = (message) => message.includes("renew the lease") && link.opensAtFailure.push(open.mock.calls.length);
  const env = createPosixEnv({ kind: "own", provision, cwd: target.cwd, leaseMs: 3000, logger: { info }, ...options });
  context.onTestFinished(() => {
    link.hanging = false;
    return env.destroy();
  });
  unwrap(await env.connect());
  const silence = () => {
    link.opensAtFailure = [];
    link.silentUpTo = open.mock.calls.length;
  };
  return { env, link, open, silence };
}

test("a renewal without an answer gets a new channel, and waits for none that hangs", async (context) => {
  const { env, link, open, silence } = await envOnLink(context);
  const opensBefore = open.mock.calls.length;
  link.hanging = true;
  await Promise.all(Array.from({ length: 8 }, async () => unwrap(await env.exists("f"))));
  expect(open.mock.calls.length).toBeGreaterThan(opensBefore);
  link.hanging = false;
  silence();
  await vi.waitUntil(() => link.opensAtFailure[0], { timeout: 30_000 });
  expect(link.opensAtFailure[0]).toBeGreaterThan(link.silentUpTo);
});

test("a call fails when no channel opens, though the lease keeps asking for new ones", async (context) => {
  const { env, link, silence } = await envOnLink(context, { connectTimeoutMs: 6000 });
  link.hanging = true;
  silence();
  await eventually(() => link.opensAtFailure).not.toEqual([]);
  expect((await env.exists("f")).error).toMatchObject({ code: "connect_failed", reason: "timeout" });
});
