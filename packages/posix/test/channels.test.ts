import { ConfigError, RemoteExecutionError, unwrap } from "@execenv/core";
import { createCommandEnv } from "@execenv/posix";
import { describe, expect, test, vi } from "vitest";
import { envOnChannels, spawnChannel } from "./own-transport.ts";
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

test("an rc file's error message is not mistaken for a failed fork", async () => {
  const rcFile = "echo 'flock: x: Resource temporarily unavailable' >&2";
  await using env = createCommandEnv({ argv: ["sh", "-c", `${rcFile}; exec "$@"`, "sh"] });
  expect(unwrap(await env.exec("echo ok"))).toMatchObject({ stdout: "ok\n", stderr: "" });
});

/** An env on a transport of our own, which has at most `limit` channels. */
async function envOnOwnTransport(context, { limit = Infinity, diagnose }) {
  const { target } = await privateEnv(context, { userland: "dash-gnu" });
  const children = new Set();
  const release = vi.fn(async () => {});
  let refusing = false;
  const open = async (argv) => {
    if (refusing || children.size >= limit) throw new Error("no more channels");
    const child = spawnChannel(target, argv);
    children.add(child);
    void child.exited.then(() => children.delete(child));
    return child;
  };
  const env = envOnChannels(context, target, { open, release, diagnose });
  /** Refuses new channels, and closes the open ones except those that are paused, which would not notice a real loss. */
  async function cutOff(pausedCount) {
    const isPaused = ({ stdout }) => stdout.isPaused();
    await vi.waitFor(() => expect([...children].filter(isPaused)).toHaveLength(pausedCount), { timeout: 20_000 });
    refusing = true;
    for (const child of children) if (!isPaused(child)) child.stdin.end();
    await vi.waitFor(() => expect(children.size).toBe(pausedCount), { timeout: 20_000 });
  }
  return { env, target, release, cutOff };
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

test("a stream that no one reads does not make calls wait for a transport that is down", async (context) => {
  const { env, cutOff } = await envOnOwnTransport(context, {});
  const file = unwrap(await env.createTempFile());
  unwrap(await env.exec(`head -c 20000000 /dev/zero >${file}`));
  const [command, content] = [env.execStream("cat /dev/zero"), unwrap(await env.readStream(file))];
  await command[Symbol.asyncIterator]().next();
  await cutOff(2);
  expect((await env.exec("true")).error).toMatchObject({ code: "connect_failed", mayHaveRun: false });
  expect((await env.exists("f")).error).toMatchObject({ code: "connect_failed" });
  await content.cancel();
});

test("a range of more than 2 GiB ends where it should", async (context) => {
  const { env } = await privateEnv(context, { userland: "dash-gnu" });
  unwrap(await env.exec("truncate -s 3G sparse"));
  let size = 0;
  for await (const { length } of unwrap(await env.readStream("sparse", { start: 5, length: 2 ** 31 + 1 })))
    size += length;
  expect(size).toBe(2 ** 31 + 1);
  expect(unwrap(await env.exists("sparse"))).toBe(true);
});

test("if diagnose says that the sandbox is gone, this call and all later ones are environment_lost", async (context) => {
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
