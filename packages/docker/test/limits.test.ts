import { unwrap } from "@execenv/core";
import { IMAGES, startProxy } from "@execenv/lab";
import { expect, test } from "vitest";
import { envWith, isolateEachTest, outputOf, socketPath } from "./fixtures.ts";

isolateEachTest();

test("quiet commands outlast a proxy that closes idle connections, with input, a terminal or neither", async () => {
  await using proxy = await startProxy({ port: socketPath() });
  await using env = envWith({ image: IMAGES.busybox, dockerHost: `tcp://127.0.0.1:${proxy.port}`, keepAliveMs: 1000 });
  unwrap(await env.connect());
  proxy.closeWhenIdle(3000);
  const reading = env.execStream('read line; exit "$line"', { stdin: "pipe" });
  const typing = env.execStream('read line; exit "$line"', { pty: { cols: 80, rows: 24 } });
  expect(await outputOf(env, "sleep 5; echo ok")).toBe("ok");
  unwrap(await reading.write("7\n"));
  expect(unwrap(await reading.wait())).toEqual({ exitCode: 7 });
  unwrap(await typing.write("8\r"));
  expect(unwrap(await typing.wait())).toEqual({ exitCode: 8 });
});

test("under a limit on processes, a burst of commands queues and leaves room for the next", async () => {
  const env = envWith({ image: IMAGES.busybox, resources: { pids: 64 } });
  const burst = await Promise.all(Array.from({ length: 20 }, (_, index) => outputOf(env, `sleep 0.3; echo ${index}`)));
  expect(burst.map(Number)).toEqual([...burst.keys()]);
  expect(await outputOf(env, "for i in $(seq 30); do sleep 0.5 & done; wait; echo ok")).toBe("ok");
});

test("a suspend that finds the disk full says so, and works once there is room", async () => {
  const env = envWith({ mounts: [{ type: "tmpfs", target: "/tmp", size: "1Mi" }] });
  await env.exec("head -c 2097152 /dev/zero >/tmp/filler");
  expect((await env.suspend()).error).toMatchObject({ code: "unknown", reason: "no_space", retryable: true });
  await outputOf(env, "rm /tmp/filler");
  expect(await outputOf(envWith({ resume: unwrap(await env.suspend()) }), "echo awake")).toBe("awake");
});

test("pid 1 is not what a command finds when it looks for sleep, tail or sh to kill", async () => {
  const env = envWith({ image: IMAGES.busybox });
  expect(await outputOf(env, "cat /proc/1/comm; tr '\\0' ' ' </proc/1/cmdline")).toBe(
    'init\nsh -c eval "$_init" sh 342',
  );
  expect(await outputOf(env, "killall tail; env | grep -c _init= || :")).toBe("0");
  expect(await outputOf(env, "echo alive")).toBe("alive");
});
