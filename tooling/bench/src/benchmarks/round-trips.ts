import { deepEqual, equal } from "node:assert/strict";
import { type ExecutionEnv, unwrap } from "@execenv/core";
import type { Benchmark } from "../benchmark.ts";
import { compare, DELAYED_CALLS, trial } from "../compare.ts";
import { DELAY_MS, type Rig } from "../rig.ts";
import { CONTENT, infoTrial, type Prepare } from "./small-calls.ts";

const CALLS: Record<string, Prepare> = {
  fileInfo: infoTrial,
  canonicalPath: (env) =>
    trial(
      () => env.canonicalPath("a"),
      (result) => equal(unwrap(result), `${env.cwd}/file`),
    ),
  canonicalChain: (env) =>
    trial(
      () => env.canonicalChain("a"),
      (result) =>
        deepEqual(unwrap(result), { hops: [`${env.cwd}/b`, `${env.cwd}/c`, `${env.cwd}/file`], end: "complete" }),
    ),
};

export const roundTrips: Benchmark[] = Object.entries(CALLS).map(([name, prepare]) => ({
  name: `ssh +${DELAY_MS} ms: ${name}`,
  peer: "empty round trip",
  figure: "extra",
  target: { atMost: 12, unit: "ms" },
  async measure(rig) {
    const env = await rig.sshEnv("delayed");
    unwrap(await env.writeFile("file", CONTENT));
    equal(unwrap(await env.exec("ln -s b a && ln -s c b && ln -s file c")).exitCode, 0);
    return besideEmptyRoundTrip(rig, env, prepare);
  },
}));

/** Compares a call with an empty round trip. The env must use the rig's SSH server through the delaying proxy. */
export async function besideEmptyRoundTrip(rig: Rig, env: ExecutionEnv, prepare: Prepare): ReturnType<typeof compare> {
  const sshd = await rig.sshd();
  return compare(
    prepare(env, (path) => sshd.outside(path)),
    await rig.emptyRoundTrip("delayed"),
    DELAYED_CALLS,
  );
}
