import { execFileSync } from "node:child_process";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { Writable } from "node:stream";
import { unwrap } from "@execenv/core";
import { expect } from "vitest";
import { envOnChannels, spawnChannel } from "./own-transport.ts";

export const MIB = 1024 * 1024;

export const eventually = (read) => expect.poll(read, { timeout: 30_000 });

export const awaitFile = (name) => `until [ -e ${name} ]; do sleep 0.02; done`;

export const start = async (env, command, options?) => unwrap(await env.startBackground(command, options));

/** Waits for the job's next output or its end. */
export const next = async (env, id) => unwrap(await env.pollBackground(id, { waitMs: 30_000 }));

/** Polls until the end, and returns all of stdout and the number of its bytes that were dropped. */
export async function finish(env, id) {
  let [stdout, dropped] = ["", 0];
  for (;;) {
    const poll = await next(env, id);
    stdout += poll.stdout;
    dropped += poll.dropped.stdout?.bytes ?? 0;
    if (!poll.running) return { stdout, dropped, exitCode: poll.exitCode };
    expect(poll.stdout || poll.stderr || poll.dropped.stdout || poll.dropped.stderr).toBeTruthy();
  }
}

/** The paths of the jobs' folders, as seen from the test's process. */
export function jobFolders(target) {
  const temp = target.outside("/tmp");
  return readdirSync(temp).flatMap((env) =>
    readdirSync(join(temp, env))
      .filter((name) => name.startsWith("bg-"))
      .map((name) => join(temp, env, name)),
  );
}

/** The process group ids of a job's command and of its keeper. */
export function groupsOf(target, id) {
  const folder = jobFolders(target).find((path) => path.endsWith(id));
  const name = readdirSync(folder).find((each) => each.startsWith("pids."));
  const [command, keeper] = name
    .split(".")
    .slice(1)
    .map((identity) => Number.parseInt(identity, 10));
  return { command, keeper };
}

/** The names of the live processes in these process groups, listed without using an env. */
export function processesIn(target, groups) {
  const list = 'for p in /proc/[0-9]*; do read -r row <$p/stat && echo "$row"; done 2>/dev/null; true';
  return execFileSync(target.argv[0], [...target.argv.slice(1), "sh", "-c", list], { encoding: "utf8" })
    .split("\n")
    .map((row) => row.split(" "))
    .filter(([, , state, , group]) => state !== "Z" && groups.includes(Number(group)))
    .map(([, name]) => name);
}

/** An env whose requests pass through `edit(text, channel)`, which returns the text to send instead. */
export function envWithEditedRequests(context, target, edit) {
  const open = async (argv) => {
    const channel = spawnChannel(target, argv);
    const stdin = channel.stdin.on("error", () => {});
    channel.stdin = new Writable({
      write: (bytes, _encoding, done) => stdin.write(edit(bytes.toString("latin1"), channel), "latin1", done),
    });
    return channel;
  };
  return envOnChannels(context, target, { open });
}
