import { deepEqual } from "node:assert/strict";
import { type CommandEvent, unwrap } from "@execenv/core";
import type { Benchmark } from "../benchmark.ts";
import { compare, DELAYED_CALLS, trial } from "../compare.ts";
import { DELAY_MS } from "../rig.ts";

export const terminal: Benchmark = {
  name: `ssh +${DELAY_MS} ms: keystroke echo in a terminal`,
  peer: "empty round trip",
  figure: "extra",
  target: { atMost: 5, unit: "ms" },
  async measure(rig) {
    const env = await rig.sshEnv("delayed");
    // In raw mode without echo, so that a key comes back from the program and not from the kernel.
    await using command = env.execStream("stty raw -echo; printf '>'; exec cat", { pty: { cols: 80, rows: 24 } });
    const events = command[Symbol.asyncIterator]();
    const shows = (key: string) => (next: IteratorResult<CommandEvent>) =>
      deepEqual(next.value, { type: "stdout", data: new TextEncoder().encode(key) });
    shows(">")(await events.next());
    const keystroke = trial(async () => {
      unwrap(await command.write("x"));
      return events.next();
    }, shows("x"));
    return await compare(keystroke, await rig.emptyRoundTrip("delayed"), DELAYED_CALLS);
  },
};
