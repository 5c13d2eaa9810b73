import { spawn } from "node:child_process";
import { once } from "node:events";
import { Writable } from "node:stream";
import { unwrap } from "@execenv/core";
import { describe, expect, test } from "vitest";
import { eventually } from "./jobs.ts";
import { envOnChannels, runOutside, spawnChannel } from "./own-transport.ts";
import { privateEnv, USERLANDS } from "./targets.ts";

// Each target has a PID namespace and a /proc of its own, so a kill that goes wrong reaches nothing else.

const isAlive = (target, pid) => runOutside(target, `[ ! -e /proc/${Number(pid)}/fd/0 ] || echo yes`) !== "";

/** A target whose processes inherit a limit on file locks, with another program of the same user, and an env. */
async function withBystander(context, userland, limit, options = {}) {
  const { target: unlimited } = await privateEnv(context, { userland });
  const target = { ...unlimited, argv: ["prlimit", `--locks=${limit}:${limit}`, ...unlimited.argv] };
  const other = spawn(target.argv[0], [...target.argv.slice(1), "sh", "-c", "echo $$; exec sleep 60"]);
  const bystander = String((await once(other.stdout, "data"))[0]);
  const inputs = [];
  let isCut = false;
  const open = async (argv) => {
    if (isCut) throw new Error("the connection is cut");
    const channel = spawnChannel(target, argv);
    const stdin = channel.stdin.on("error", () => {});
    inputs.push(stdin);
    const write = (bytes, _encoding, done) => (isCut ? done() : stdin.write(bytes, done));
    return { ...channel, stdin: new Writable({ write }) };
  };
  const env = envOnChannels(context, target, { open }, options);
  /** Cuts the connection permanently, so that only the target can clean up. */
  const cut = () => {
    isCut = true;
    for (const input of inputs) input.end();
  };
  return { env, target, bystander, cut };
}

describe.concurrent.each(USERLANDS)("on %s", (userland) => {
  test.for([1000, 2 ** 21])(
    "with a limit of %i file locks, a lost channel ends only its command",
    async (limit, context) => {
      const { env, target, bystander, cut } = await withBystander(context, userland, limit);
      const command = env.execStream("sleep 60 & echo $!; wait");
      const child = Buffer.from((await command[Symbol.asyncIterator]().next()).value.data).toString();
      cut();
      await context.expect.poll(() => isAlive(target, child), { timeout: 30_000 }).toBe(false);
      context.expect(isAlive(target, bystander)).toBe(true);
    },
  );
});

test("without markers, destroy ends what a command has left in its group", async (context) => {
  const { env, target, bystander } = await withBystander(context, "dash-gnu", 1000);
  const child = unwrap(await env.exec("sleep 60 >/dev/null 2>&1 & echo $!")).stdout;
  await env.destroy();
  expect([child, bystander].map((pid) => isAlive(target, pid))).toEqual([false, true]);
});

test("a lease that lapses signals no pid below 2, whatever the temporary folder says", async (context) => {
  const { env, target, bystander, cut } = await withBystander(context, "dash-gnu", 1000, { leaseMs: 1000 });
  const notes = "cd /tmp/execenv-* && mkdir bg-1 && touch bg-1/pids.1.1 group.0 group.1 && pwd";
  const temp = unwrap(await env.exec(notes)).stdout.trim();
  const child = unwrap(await env.exec("sleep 60 >/dev/null 2>&1 & echo $!")).stdout;
  await eventually(() => runOutside(target, `ls ${temp}`).match(/^group/gm).length).toBe(3);
  cut();
  await eventually(() => [isAlive(target, child), runOutside(target, "ls /tmp")]).toEqual([false, ""]);
  expect(isAlive(target, bystander)).toBe(true);
});
