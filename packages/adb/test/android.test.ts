import { writeFileSync } from "node:fs";
import { unwrap } from "@execenv/core";
import { expect, test } from "vitest";
import { describeWithAdb, envFor, errorOf, stdoutOf } from "./fixtures.ts";

/** Like Android 11's, it leaves the program to a child and ends at once. */
const FORKING_SETSID = '#!/system/bin/sh\n/system/bin/setsid "$@" <&0 &\n';

describeWithAdb("on Android", { tmpfs: { "/product/bin": "mode=755" } }, (adb) => {
  test("commands start in /data/local/tmp, which also anchors a relative cwd", async (context) => {
    const { server, devices } = adb();
    const env = envFor(context, { server, serial: devices[0].serial });
    expect(await stdoutOf(env, "mkdir sub && pwd")).toBe("/data/local/tmp\n");
    expect([env.cwd, env.supports("isolation")]).toEqual(["/data/local/tmp", false]);
    const below = envFor(context, { server, serial: devices[0].serial, cwd: "sub" });
    expect(await stdoutOf(below, "pwd")).toBe("/data/local/tmp/sub\n");
  });

  test("the home is the read-only root, unless HOME is set", async (context) => {
    const options = { server: adb().server, serial: adb().devices[0].serial };
    const env = envFor(context, options);
    expect([errorOf(await env.writeFile("~/f", "x")).code, env.homeDir]).toEqual(["read_only", "/"]);
    unwrap(await envFor(context, { ...options, env: { HOME: "/data/local/tmp" } }).writeFile("~/f", "x"));
    expect(await stdoutOf(env, "cat f")).toBe("x");
  });

  test("where setsid always forks, a command still has its status, and a timeout ends its children", async (context) => {
    writeFileSync(adb().outside("/product/bin/setsid"), FORKING_SETSID, { mode: 0o755 });
    const env = envFor(context, { server: adb().server, serial: adb().devices[0].serial });
    expect(unwrap(await env.exec("sleep 0.1; echo late; exit 3"))).toMatchObject({ stdout: "late\n", exitCode: 3 });
    const error = errorOf(await env.exec("sleep 60 & echo $!; wait", { idleTimeoutMs: 2000 }));
    expect(error).toMatchObject({ code: "timeout", partial: { stdout: expect.stringMatching(/^\d+\n$/) } });
    expect(await stdoutOf(env, `cat /proc/${error.partial.stdout.trim()}/cmdline`)).toBe("");
  });
});
