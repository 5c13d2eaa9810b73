import { unwrap } from "@execenv/core";
import { describe, expect, test, vi } from "vitest";
import { envOnChannels, runOutside, spawnChannel } from "./own-transport.ts";
import { privateEnv, USERLANDS } from "./targets.ts";

const LIST =
  "for p in /proc/[0-9]*; do read -r pid name state parent rest <$p/stat && echo $pid $name $state $parent; done";

/** The launcher that waits for the next command, the shell that started it, and that shell's relays. */
function waitingProcesses(outside) {
  const rows = outside(`${LIST}; true`)
    .trim()
    .split("\n")
    .map((row) => row.split(" "))
    .map(([pid, name, state, parent]) => ({ pid, name, state, parent }));
  const cats = rows.filter(({ name, state }) => name === "(cat)" && state !== "Z");
  const relays = cats.filter(({ parent }) => cats.filter((other) => other.parent === parent).length === 2);
  const shell = relays[0]?.parent;
  // The shell has two sh children. The watcher has a child of its own, and the launcher has none.
  const launchers = rows.filter(
    ({ pid, name, parent }) => parent === shell && name === "(sh)" && !rows.some((other) => other.parent === pid),
  );
  expect([relays.length, launchers.length]).toEqual([2, 1]);
  return { "stdout's relay": relays[0].pid, "stderr's relay": relays[1].pid, launcher: launchers[0].pid, shell };
}

describe.each(USERLANDS.filter((name) => name !== "bash-no-setsid"))("on %s", (userland) => {
  test.for(["stdout's relay", "stderr's relay", "launcher", "shell"])(
    "a kill of the waiting %s costs no later command",
    async (victim, context) => {
      const { target } = await privateEnv(context, { userland });
      const outside = (text) => runOutside(target, text);
      const open = vi.fn(async (argv) => spawnChannel(target, argv));
      const env = envOnChannels(context, target, { open });
      unwrap(await env.connect());
      const waiting = await vi.waitFor(() => waitingProcesses(outside), { timeout: 10_000 });
      outside(`kill -9 ${waiting[victim]}`);
      if (victim.endsWith("relay")) {
        await vi.waitFor(() => outside(`[ ! -e /proc/${waiting[victim]}/fd/0 ]`), { timeout: 10_000 });
      } else {
        // Wait until the client has seen the shell exit. A command sent before that would fail with mayHaveRun.
        await Promise.race(open.mock.settledResults.map(({ value }) => value.exited));
      }
      unwrap(await env.exists("."));

      const run = unwrap(await env.exec("echo once >>count; cat count; echo warning >&2"));
      expect(run).toMatchObject({ exitCode: 0, stdout: "once\n", stderr: "warning\n" });
    },
  );
});
