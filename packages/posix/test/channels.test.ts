import { spawn } from "node:child_process";
import { ConfigError, RemoteExecutionError, unwrap } from "@execenv/core";
import { createCommandEnv, createPosixEnv } from "@execenv/posix";
import { describe, expect, test, vi } from "vitest";
import { privateEnv } from "./targets.ts";

describe("a program that gives no usable shell", () => {
  test.for([
    ["is missing", ["execenv-missing"], /Could not start "execenv-missing" \(ENOENT\)/],
    ["fails", ["sh", "-c", "printf 'no such\\033 box' >&2; exit 3"], /exit code 3.*no such\\u001b box/],
    ["withholds stdin", ["sh", "-c", '"$0" </dev/null'], /as with -i/],
    ["merges the streams", ["sh", "-c", '"$0" 2>&1'], /stderr merged/],
    ["prints without end", ["yes"], /over 1 MiB/],
    ["never answers", ["sh", "-c", "cat >/dev/null"], /did not connect within/],
  ])("one that %s fails the connect, and says why", async ([title, argv, message]) => {
    await using env = createCommandEnv({ argv, connectTimeoutMs: title === "never answers" ? 200 : 30_000 });
    expect((await env.connect()).error).toMatchObject({
      code: "connect_failed",
      message: expect.stringMatching(message),
    });
  });

  test("one that starts a new sandbox each time is refused", async (context) => {
    if (process.getuid() !== 0) context.skip("It needs root, to make PID namespaces.");
    await using env = createCommandEnv({ argv: ["unshare", "--pid", "--fork", "--mount-proc", "--kill-child"] });
    expect((await env.connect()).error?.message).toContain("two different sandboxes");
  });

  test("bad options are thrown, with the nearest key", () => {
    expect(() => createCommandEnv({ argv: [] })).toThrow(ConfigError);
    expect(() => createCommandEnv({ args: ["env"] })).toThrow('Did you mean "argv"?');
  });
});

/** An env on a transport of our own, which has at most `limit` channels. */
async function envOnOwnTransport(context, { limit = Infinity, diagnose }) {
  const { target } = await privateEnv(context, { userland: "dash-gnu" });
  const children = new Set();
  const release = vi.fn(async () => {});
  const open = async (argv) => {
    if (children.size >= limit) throw new Error("no more channels");
    const child = spawn(target.argv[0], [...target.argv.slice(1), ...argv]);
    children.add(child);
    const exited = new Promise((resolve) => child.on("exit", (code) => resolve(code ?? undefined)));
    void exited.then(() => children.delete(child));
    const { stdin, stdout, stderr } = child;
    return {
      stdin,
      stdout,
      stderr,
      exited,
      close: () => [stdin, stdout, stderr].forEach((stream) => stream.destroy()),
    };
  };
  const provision = async () => ({ transport: { open }, handle: { version: 1, kind: "own" }, release, diagnose });
  const env = createPosixEnv({ kind: "own", provision, cwd: target.cwd });
  context.onTestFinished(() => env.destroy());
  return { env, target, release };
}

test("calls beyond a transport's limit queue, and a kill still gets through", async (context) => {
  const { env, release } = await envOnOwnTransport(context, { limit: 2 });
  const stuck = env.exec("sleep 60", { timeoutMs: 300 });
  const queued = Array.from({ length: 10 }, (_, index) => env.exec(`echo ${index} | tee f${index}`));
  expect((await stuck).error).toMatchObject({ code: "timeout", message: expect.not.stringContaining("may still run") });
  expect((await Promise.all(queued)).map((result) => Number(unwrap(result).stdout))).toEqual([...queued.keys()]);
  const texts = await Promise.all(queued.map((_, index) => env.readTextFile(`f${index}`)));
  expect(texts.map((result) => Number(unwrap(result)))).toEqual([...queued.keys()]);
  await env.destroy();
  expect(release).toHaveBeenCalledTimes(1);
});

test("a loss that diagnose puts down to the sandbox is environment_lost, for good", async (context) => {
  const diagnose = async () => new RemoteExecutionError("environment_lost", "The box is gone.", { reason: "evicted" });
  const { env, target } = await envOnOwnTransport(context, { diagnose });
  const { error } = await env.exec("echo up; sleep 60", { onStdout: () => void target.stop() });
  expect(error).toMatchObject({
    code: "environment_lost",
    reason: "evicted",
    mayHaveRun: true,
    partial: { stdout: "up\n" },
  });
  expect((await env.exists("f")).error).toMatchObject({ code: "environment_lost", mayHaveRun: false });
});
