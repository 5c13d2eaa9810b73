import { readdirSync } from "node:fs";
import { unwrap } from "@execenv/core";
import { createCommandEnv } from "@execenv/posix";
import { describe, expect, test } from "vitest";
import { privateEnv, USERLANDS } from "./targets.ts";

const MIB = 1024 * 1024;
const stdout = async (env, command, options) => unwrap(await env.exec(command, options)).stdout;

describe.each(USERLANDS)("on %s", (userland) => {
  test("a write to a full disk is no_space, and leaves the old content and no staging file", async (context) => {
    const { env } = await privateEnv(context, { userland, tmpfs: { "/workspace": "size=1m" } });
    unwrap(await env.writeFile("f", "old"));
    const endless = async function* () {
      for (let round = 0; round < 1000; round++) yield new Uint8Array(MIB);
    };
    for (const write of [
      () => env.writeFile("f", new Uint8Array(MIB)),
      () => env.writeFile("f", new Uint8Array(4 * MIB)),
      () => env.writeStream("f", endless()),
    ]) {
      expect((await write()).error?.code).toBe("no_space");
      expect(await stdout(env, "ls -A; cat f")).toBe("f\nold");
    }
  });

  test("commands still run when the temporary folder's disk is full", async (context) => {
    const { env } = await privateEnv(context, { userland, tmpfs: { "/tmp": "size=1m" } });
    expect(unwrap(await env.exec("cat /dev/zero >/tmp/fill")).exitCode).toBe(1);
    expect(await stdout(env, `cat; rm /tmp/fill # ${"long ".repeat(50_000)}`, { stdin: "in" })).toBe("in");
  });

  test("a read-only root and folders where nothing may be executed are no obstacle", async (context) => {
    const tmpfs = { "/workspace": "noexec", "/tmp": "noexec" };
    const { env } = await privateEnv(context, { userland, readOnlyRoot: true, tmpfs });
    unwrap(await env.exec("echo hi >f"));
    unwrap(await env.writeFile("g", "x"));
    expect([unwrap(await env.readTextFile("f")), await stdout(env, "cat g")]).toEqual(["hi\n", "x"]);
    for (const path of ["/g", "~/g", "/new/g"]) expect((await env.writeFile(path, "x")).error?.code).toBe("read_only");
  });

  test("a rename between two file systems moves a file and a folder", async (context) => {
    const { env } = await privateEnv(context, { userland, tmpfs: { "/workspace": "size=1m" } });
    unwrap(await env.writeFile("d/f", "x"));
    unwrap(await env.renameFile("d", "/tmp/d"));
    unwrap(await env.renameFile("/tmp/d/f", "g"));
    expect(await stdout(env, "ls -A; ls -A /tmp/d; cat g")).toBe("g\nx");
  });

  test("the env goes on after a command has emptied /tmp", async (context) => {
    const { env } = await privateEnv(context, { userland });
    expect(await stdout(env, "rm -rf /tmp/*; cat", { stdin: "in" })).toBe("in");
    expect(unwrap(await env.exec("rm -rf /tmp/*; sleep 30 &")).outputOpen).toBe(true);
    expect(await stdout(env, ["ls", "-ld", unwrap(await env.createTempFile())])).toMatch(/^-rw------- /);
  });

  test("the env recovers when a command kills every process of its user", async (context) => {
    const { env, target } = await privateEnv(context, { userland });
    expect((await env.exec("kill -9 -1; sleep 1")).error).toMatchObject({ code: "transport_lost", mayHaveRun: true });
    unwrap(await env.writeFile("f", "x"));
    expect(await stdout(env, "cat f")).toBe("x");
    await env.destroy();
    expect(readdirSync(target.outside("/tmp"))).toEqual([]);
  });

  test("a command that kills its relay gets an error, never a short result or a hang", async (context) => {
    const { env } = await privateEnv(context, { userland });
    const killCats =
      'for p in /proc/[0-9]*; do read -r name <$p/comm && [ "$name" = cat ] && kill -9 ${p#/proc/}; done';
    const result = await env.exec(`echo up; sleep 0.5; ${killCats}; head -c 1000000 /dev/zero`);
    expect(result.error).toMatchObject({ code: "transport_lost", mayHaveRun: true });
    expect(await stdout(env, "echo again")).toBe("again\n");
  });

  test("a command that kills the shell that waits for it gets an error, not a hang", async (context) => {
    const { env } = await privateEnv(context, { userland });
    const { error } = await env.exec("cat >/dev/null; kill -9 $PPID", { stdin: "in" });
    expect(error).toMatchObject({ code: "transport_lost", mayHaveRun: true });
    expect(await stdout(env, "echo again")).toBe("again\n");
  });

  test("a file's name is never mistaken for the message of a failed fork", async (context) => {
    const { env } = await privateEnv(context, { userland });
    for (const name of ["can't fork", "sh: 1: Cannot fork", "a\nsh: fork: Resource temporarily unavailable\n"]) {
      expect((await env.readTextFile(name)).error.code).toBe("not_found");
      unwrap(await env.exec(["mkdir", "-m", "0", name]));
      expect(unwrap(await env.walk(".")).complete).toBe(false);
    }
  });

  test("no value of a variable and no text of init shows in the process list", async (context) => {
    const { env } = await privateEnv(
      context,
      { userland },
      {
        init: "cat /proc/[0-9]*/cmdline >seen; export FROM_INIT=hunter1",
        env: { FROM_ENV: "hunter2" },
      },
    );
    const listed = await stdout(env, "cat seen /proc/[0-9]*/cmdline; true", { env: { FROM_CALL: "hunter3" } });
    expect(listed).toContain("cmdline");
    expect(listed).not.toContain("hunter");
  });

  test("a variable may have a name that the engine or a shell uses, and none of the engine's reaches a command", async (context) => {
    const { target } = await privateEnv(context, { userland });
    await using env = createCommandEnv({ argv: [...target.argv, "env", "_request=x", "_nonce=x", "_launcher=x"] });
    const names = ["PIPESTATUS", "FUNCNAME", "BASH_SOURCE", "BASH_ARGV0", "HISTCMD", "KSHUID", "KSH_MATCH", "_cwd"];
    for (const stdin of [undefined, ""]) {
      const listed = await stdout(env, ["env"], { stdin, env: Object.fromEntries(names.map((name) => [name, "a b"])) });
      expect(listed.split("\n")).toEqual(expect.arrayContaining(names.map((name) => `${name}=a b`)));
      expect(listed).not.toMatch(/^_(request|nonce|launcher)=/m);
    }
  });

  test("a walk of more entries than one command line holds is whole, and can stop early", async (context) => {
    const { env } = await privateEnv(context, { userland });
    const name = "n".repeat(240);
    await stdout(env, `mkdir d; i=0; while [ $i -lt 12000 ]; do : >d/${name}$i; i=$((i+1)); done`);
    expect(unwrap(await env.walk("."))).toMatchObject({ entries: { length: 12_001 }, complete: true });
    expect(unwrap(await env.walk(".", { maxEntries: 5 }))).toMatchObject({ entries: { length: 5 }, complete: false });
  });
});

describe("a target that lacks something", () => {
  test.for([
    [["sh"], "no_shell", /POSIX shell/],
    [["mkfifo", "stat"], "missing_tool", /lacks mkfifo, stat\./],
    [["setsid"], "missing_tool", /lacks setsid\./],
  ])("without %s, the connect fails and says so", async ([without, reason, message], context) => {
    const { env, target } = await privateEnv(context, { userland: "dash-gnu", without });
    const { error } = await env.exists("f");
    expect(error).toMatchObject({
      code: "connect_failed",
      reason,
      retryable: false,
      message: expect.stringMatching(message),
    });
    expect(readdirSync(target.outside("/tmp"))).toEqual([]);
  });

  test("without a writable folder, the connect fails and says where it looked", async (context) => {
    const { env } = await privateEnv(context, {
      userland: "dash-gnu",
      readOnlyRoot: true,
      tmpfs: { "/dev/shm": "ro" },
    });
    expect((await env.connect()).error).toMatchObject({
      reason: "no_temp_folder",
      message: expect.stringContaining("/tmp"),
    });
  });

  test("dash without setsid borrows bash's job control", async (context) => {
    const { env } = await privateEnv(context, { userland: "dash-gnu", without: ["setsid"], with: ["bash"] });
    expect(unwrap(await env.exec("kill 0")).exitCode).toBe(143);
    expect(await stdout(env, "cat", { stdin: "in" })).toBe("in");
  });

  test("no request passes through the arguments of a printf, which is a program to mksh", async (context) => {
    const { env } = await privateEnv(context, { userland: "mksh-toybox", without: ["printf"] });
    expect(await stdout(env, 'cat; echo "$TOKEN"', { stdin: "in ", env: { TOKEN: "t" } })).toBe("in t\n");
  });

  test("a relative HOME or TMPDIR is ignored", async (context) => {
    const { target } = await privateEnv(context, { userland: "dash-gnu" });
    await using env = createCommandEnv({ argv: [...target.argv, "env", "HOME=.", "TMPDIR=."] });
    expect(unwrap(await env.createTempDir())).toMatch(/^\/tmp\//);
    expect([env.homeDir, (await env.exists("~")).error.code]).toEqual([undefined, "invalid"]);
  });
});
