import { once } from "node:events";
import { statSync } from "node:fs";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { unwrap } from "@execenv/core";
import { startProxy } from "@execenv/lab";
import { test, vi } from "vitest";
import { provisionAdb } from "../src/provision.ts";
import { describeWithAdb, envFor, errorOf, startLong, stdoutOf } from "./fixtures.ts";

const MIB = 1024 * 1024;

describeWithAdb("the connection", { devices: [{}, {}] }, (adb) => {
  async function throughProxy(context, options) {
    const proxy = await startProxy({ port: adb().port });
    context.onTestFinished(() => proxy.stop());
    const { serial } = adb().devices[0];
    return { proxy, env: envFor(context, { server: `tcp:127.0.0.1:${proxy.port}`, serial, ...options }) };
  }

  async function openChannel(context, argv) {
    const options = { server: adb().server, serial: adb().devices[0].serial };
    const target = await provisionAdb(options, { abortSignal: context.signal });
    context.onTestFinished(() => target.release());
    return target.transport.open(argv);
  }

  test.concurrent("a quiet command outlasts a proxy that closes idle connections", async (context) => {
    const { proxy, env } = await throughProxy(context, { keepAliveMs: 1000 });
    proxy.closeWhenIdle(3000);
    const terminal = env.execStream("sleep 5; exit 8", { pty: { cols: 80, rows: 24 } });
    context.expect(await stdoutOf(env, "sleep 5; echo ok")).toBe("ok\n");
    context.expect((await terminal[Symbol.asyncIterator]().next()).value).toEqual({ type: "exit", exitCode: 8 });
  });

  test.concurrent("a device that falls silent behind a live server is noticed, and used again", async (context) => {
    const device = adb().devices[1];
    const env = envFor(context, { server: adb().server, serial: device.serial, keepAliveMs: 1000 });
    const { result } = await startLong(env);
    await device.stall();
    context
      .expect(errorOf(await result))
      .toMatchObject({ code: "transport_lost", reason: "timeout", mayHaveRun: true });
    await device.resume();
    context.expect(await stdoutOf(env, "echo back")).toBe("back\n");
  });

  test.concurrent("connections that are stranded are given up, though new ones work", async (context) => {
    const { proxy, env } = await throughProxy(context, { keepAliveMs: 1000 });
    const { result } = await startLong(env);
    proxy.strand();
    context.expect(errorOf(await result)).toMatchObject({ code: "transport_lost", reason: "timeout" });
    context.expect(await stdoutOf(env, "echo back")).toBe("back\n");
  });

  test.concurrent("destroy leaves no connection and no temporary folder", async (context) => {
    const { proxy, env } = await throughProxy(context);
    const file = unwrap(await env.createTempFile());
    await startLong(env);
    await env.destroy();
    await vi.waitUntil(() => proxy.open === 0, { timeout: 10_000 });
    context.expect(statSync(adb().outside(file), { throwIfNoEntry: false })).toBeUndefined();
  });

  test.concurrent("a channel passes arguments as text, ends stdin, and gives the exit status", async (context) => {
    const script = 'cat; print -r -- "$1" >&2; exit 7';
    const channel = await openChannel(context, ["sh", "-c", script, "sh", "it's $(x)\n"]);
    channel.stdin.end("in");
    const outcome = await Promise.all([text(channel.stdout), text(channel.stderr), channel.exited]);
    context.expect(outcome).toEqual(["in", "it's $(x)\n\n", 7]);
  });

  test.concurrent("a channel that is not read holds its program back, and can still be closed", async (context) => {
    const channel = await openChannel(context, ["sh", "-c", "head -c 200000000 /dev/zero | tee sent"]);
    await once(channel.stdout, "readable");
    await sleep(2000);
    context.expect(statSync(adb().outside("/data/local/tmp/sent")).size).toBeLessThan(32 * MIB);
    channel.stdin.write(Buffer.alloc(16 * MIB));
    await channel.close();
    await context.expect(channel.exited).rejects.toMatchObject({ code: "transport_lost" });
  });
});
