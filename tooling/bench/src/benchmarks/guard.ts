import { deepEqual, equal } from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { readFileSync } from "node:fs";
import { unwrap } from "@execenv/core";
import { guardEnv } from "@execenv/guard";
import type { Benchmark } from "../benchmark.ts";
import { trial } from "../compare.ts";
import { DELAY_MS } from "../rig.ts";
import { besideEmptyRoundTrip } from "./round-trips.ts";
import { CONTENT, type Prepare, reading } from "./small-calls.ts";

/** A trial that writes a file. `pathFor` gets a new unique name for each call. */
const writing =
  (pathFor: (unique: string) => string): Prepare =>
  (env, outside) =>
    trial(
      async () => {
        const content = randomBytes(CONTENT.length);
        const path = pathFor(content.toString("hex", 0, 8));
        unwrap(await env.writeFile(path, content));
        return { path, content };
      },
      ({ path, content }) => deepEqual(readFileSync(outside(`${env.cwd}/${path}`)), content),
    );

const CALLS: Record<string, Prepare> = {
  read: reading("src/lib/file"),
  "read through a link": reading("linked/file"),
  write: writing(() => "src/lib/file"),
  "write of a new file": writing((unique) => `src/lib/${unique}`),
  "write in new folders": writing((unique) => `src/lib/${unique}/deeper/file`),
  "write through a link": writing((unique) => `linked/${unique}`),
};

export const guard: Benchmark[] = Object.entries(CALLS).map(([name, prepare]) => ({
  name: `ssh +${DELAY_MS} ms: guarded ${name}`,
  peer: "empty round trip",
  figure: "time",
  // The time includes the target's own work, so less than 4 empty round trips means that the call made at most 3.
  target: { under: 4, unit: "×" },
  async measure(rig) {
    const inner = await rig.sshEnv("delayed");
    unwrap(await inner.writeFile("src/lib/file", CONTENT));
    equal(unwrap(await inner.exec("ln -s src/lib linked")).exitCode, 0);
    const env = guardEnv(inner, { roots: ["."], deny: ["~/.ssh/**", "**/.env"], commands: "deny" });
    return besideEmptyRoundTrip(rig, env, prepare);
  },
}));
