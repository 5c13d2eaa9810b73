import { randomUUID } from "node:crypto";
import { chmodSync, mkdirSync, statSync } from "node:fs";
import { unwrap } from "@execenv/core";
import { IMAGES, labDocker } from "@execenv/lab";
import { expect, onTestFinished, test } from "vitest";
import { containerOf, envWith, errorOf, inHome, isolateEachTest, leftovers, outputOf, sdk, write } from "./fixtures.ts";

isolateEachTest();

test("a new container is locked down, says who owns it, and does not show the env's variables", async () => {
  const env = envWith({ env: { TOKEN: "hunter2" }, labels: { team: "red" }, network: "none" });
  expect(await outputOf(env, 'echo "$PWD $TOKEN"; ls /sys/class/net')).toBe("/workspace hunter2\nlo");
  expect(await outputOf(env, "grep -E 'CapBnd|NoNewPrivs' /proc/self/status")).toMatch(/0{13}4fb\nNoNewPrivs:\s1/);
  expect(env.supports("isolation")).toBe(true);

  const info = await (await containerOf(env)).inspect();
  const execs = await Promise.all(info.ExecIDs.map((id) => sdk().getExec(id).inspect()));
  expect(JSON.stringify([info, execs])).not.toContain("hunter2");
  expect(info.Config.Labels).toMatchObject({ team: "red", "execenv.pid": String(process.pid) });
  expect(info.Config.Healthcheck.Test).toEqual(["NONE"]);
  const handle = { version: 1, kind: "docker", dockerHost: labDocker().dockerHost, owned: true };
  expect(unwrap(await env.connect())).toEqual({
    ...handle,
    id: info.Id,
    name: info.Name.slice(1),
    startedAt: info.State.StartedAt,
    tempName: expect.stringMatching(/^execenv-/),
  });

  const asNobody = "su -s /bin/sh nobody -c";
  await outputOf(env, "echo nobody:x:99:99::/:/bin/sh >>/etc/passwd; touch f; chown 99 f; chmod 600 f; echo x >f");
  expect(await outputOf(env, `${asNobody} 'cat f; sleep 30 >/dev/null 2>&1 & echo $! >f' && kill "$(cat f)"`)).toBe(
    "x",
  );
});

test("an image's entry point is replaced by a pid 1 that reaps zombies, within the limits that were asked for", async () => {
  const env = envWith({ image: IMAGES.falseEntrypoint, resources: { cpu: "1500m", memory: "64Mi", pids: 128 } });
  for (let count = 0; count < 300; count++) await outputOf(env, "(sleep 0.01 &)");
  await expect.poll(() => outputOf(env, "cat /proc/[0-9]*/stat 2>/dev/null | grep -c ') Z ' || :")).toBe("0");
  const { HostConfig } = await (await containerOf(env)).inspect();
  expect(HostConfig).toMatchObject({ NanoCpus: 1.5e9, Memory: 2 ** 26, MemorySwap: 2 ** 26, PidsLimit: 128 });
});

test.each([
  ["has no workspace", { image: IMAGES.unknownUser }, "1234", ""],
  ["has a workspace of root's", { image: IMAGES.rootWorkspace }, "1234", "from-image.txt"],
  ["is read-only", { image: IMAGES.rootWorkspace, readOnlyRoot: true }, "1234", "from-image.txt"],
  ["belongs to another user", { image: IMAGES.gnu, user: 3_000_000 }, "3000000", ""],
  ["is read-only and another user's", { image: IMAGES.gnu, user: "7:7", readOnlyRoot: true }, "7", ""],
  [
    "runs without capabilities",
    { image: IMAGES.unknownUser, createOptions: { HostConfig: { CapDrop: ["ALL"] } } },
    "1234",
    "",
  ],
])("file calls and commands share a writable workspace where the image %s", async (_, options, uid, content) => {
  const env = envWith(options);
  expect(await outputOf(env, "ls")).toBe(content);
  unwrap(await env.writeFile("a/b/f", "x"));
  expect(await outputOf(env, "echo y >>a/b/f && touch a/b/g /tmp/g && stat -c %u a/b/f")).toBe(uid);
  expect(await outputOf(env, "stat -c %u:%a .")).toBe(`${uid}:755`);
  if (options.readOnlyRoot)
    expect(await outputOf(env, "stat -c %a /tmp; grep -c ' /tmp tmpfs' /proc/mounts || :")).toBe("1777\n0");
});

test("files and commands work with a read-only root, no home, and nowhere to run a program from", async () => {
  const mounts = ["/workspace", "/tmp"].map((target) => ({ type: "tmpfs", target, noexec: true, size: "1Mi" }));
  const env = envWith({ image: IMAGES.rootWorkspace, readOnlyRoot: true, mounts });
  await outputOf(env, "echo hi >f");
  expect(unwrap(await env.readTextFile("f"))).toBe("hi\n");
  unwrap(await env.writeFile("g", "echo ran"));
  expect(await outputOf(env, "cat g")).toBe("echo ran");
  expect(unwrap(await env.exec("chmod +x g; ./g")).exitCode).toBe(126);
  expect((await errorOf(env.writeFile("/g", "x"))).code).toBe("read_only");
  expect((await errorOf(env.writeFile("g", Buffer.alloc(2 ** 21)))).code).toBe("no_space");
});

test.each(["bind mount", "volume that is a bind mount"])(
  "a %s as the workspace keeps its owner and mode",
  async (kind) => {
    const folder = inHome("project");
    mkdirSync(folder);
    chmodSync(folder, 0o755);
    write("project/f", "mine", 0o644);
    const { uid, mode } = statSync(folder);
    const DriverConfig = { Name: "local", Options: { type: "none", o: "bind", device: folder } };
    const volume = { Type: "volume", Target: "/workspace", VolumeOptions: { NoCopy: true, DriverConfig } };
    const mounting =
      kind === "bind mount"
        ? { mounts: [{ type: "bind", source: folder, target: "/workspace/" }] }
        : { createOptions: { HostConfig: { Mounts: [volume] } } };
    const env = envWith({ image: IMAGES.unknownUser, ...mounting });
    expect(unwrap(await env.readTextFile("f"))).toBe("mine");
    expect((await errorOf(env.writeFile("g", ""))).code).toBe("permission_denied");
    expect(statSync(folder)).toMatchObject({ uid, mode });
  },
);

test("a named volume is writable and outlives the env, and an anonymous one goes with it", async () => {
  const name = `test-${randomUUID()}`;
  onTestFinished(() => sdk().getVolume(name).remove());
  const mounts = [
    { type: "volume", source: name, target: "/workspace" },
    { type: "volume", target: "/cache", readOnly: false },
    { type: "bind", source: inHome(), target: "/given", readOnly: true },
    { type: "tmpfs", target: "/fast" },
  ];
  const env = envWith({ image: IMAGES.unknownUser, mounts });
  expect(await outputOf(env, "echo 'echo ran' >f; cp f /fast; chmod +x /fast/f; /fast/f")).toBe("ran");
  const { Mounts } = await (await containerOf(env)).inspect();
  const at = (path) => Mounts.find(({ Destination }) => Destination === path);
  expect(at("/given").RW).toBe(false);
  await env.destroy();
  await expect(sdk().getVolume(at("/cache").Name).inspect()).rejects.toMatchObject({ statusCode: 404 });
  expect((await sdk().getVolume(name).inspect()).Name).toBe(name);
});

test("a named volume is given to the user while it is new or empty, and never once it holds files", async () => {
  const name = `test-${randomUUID()}`;
  onTestFinished(() => sdk().getVolume(name).remove());
  const mounts = [{ type: "volume", source: name, target: "/workspace" }];
  // It starts with the image's file. Its /tmp starts as root's alone, as where an image has none.
  const bareTemp = { Type: "volume", Target: "/tmp", VolumeOptions: { NoCopy: true } };
  const first = envWith({ image: IMAGES.rootWorkspace, mounts, createOptions: { HostConfig: { Mounts: [bareTemp] } } });
  expect(await outputOf(first, "chmod 700 .; stat -c %u:%a . /tmp")).toBe("1234:700\n0:1777");

  const second = envWith({ user: 1000, mounts });
  expect((await errorOf(second.writeFile("/workspace/b", ""))).code).toBe("permission_denied");
  expect(await outputOf(first, "stat -c %u:%a .; rm -f from-image.txt")).toBe("1234:700");

  expect(await outputOf(envWith({ user: 1000, mounts }), "touch b; stat -c %u .")).toBe("1000");
});

test("commands get the container's PATH, and a profile's only through init", async () => {
  write("tools/profile", "PATH=$PATH:/tools/one");
  write("tools/one/t1", "#!/bin/sh\necho 1", 0o755);
  write("tools/two/t2", "#!/bin/sh\necho 2", 0o755);
  const mounts = [{ type: "bind", source: inHome("tools"), target: "/tools" }];
  const plain = envWith({ mounts, createOptions: { Env: ["PATH=/tools/two:/usr/bin:/bin"] } });
  expect(unwrap(await plain.exec("t2; t1"))).toMatchObject({ stdout: "2\n", exitCode: 127 });
  const withProfile = envWith({ container: (await containerOf(plain)).id, init: ". /tools/profile" });
  expect(await outputOf(withProfile, "t2; t1")).toBe("2\n1");
});

test.each([
  [{ image: IMAGES.noShell }, "no_shell", 'has no "sh"'],
  [{ user: "nobody-at-all" }, "refused", "nobody-at-all"],
  [{ network: "no-such-network" }, "refused", "no-such-network"],
  [{ runtime: "no-such-runtime" }, "refused", "no-such-runtime"],
  [{ mounts: [{ type: "bind", source: "/no/such/folder", target: "/a" }] }, "refused", "/no/such/folder"],
  [{ createOptions: { Entrypoint: ["false"] } }, "stopped", "exit code 1"],
])("with %j, connect fails for good and leaves nothing", async (options, reason, words) => {
  const error = await errorOf(envWith(options).connect());
  expect(error).toMatchObject({ code: "connect_failed", reason, retryable: false });
  expect(error.message).toContain(words);
  expect(await leftovers()).toEqual([]);
});
