import { deepEqual, equal } from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { readFileSync } from "node:fs";
import { type ExecutionEnv, unwrap } from "@execenv/core";
import type { Sshd } from "@execenv/lab";
import type { Benchmark } from "../benchmark.ts";
import { compare, DELAYED_CALLS, type Trial, trial } from "../compare.ts";
import { DELAY_MS } from "../rig.ts";
import { echoTrial } from "./echo.ts";

const CONTENT = randomBytes(4096);

const CALLS: Record<string, (env: ExecutionEnv, sshd: Sshd) => Trial> = {
  exec: (env) => echoTrial(env),
  "4 KiB read": (env) =>
    trial(
      () => env.readBinaryFile("file"),
      (result) => deepEqual(Buffer.from(unwrap(result)), CONTENT),
    ),
  "4 KiB write": (env, sshd) =>
    trial(
      async () => {
        const content = randomBytes(CONTENT.length);
        unwrap(await env.writeFile("file", content));
        return content;
      },
      (content) => deepEqual(readFileSync(sshd.outside(`${sshd.cwd}/file`)), content),
    ),
  fileInfo: (env) =>
    trial(
      () => env.fileInfo("file"),
      (result) => equal(unwrap(result).size, CONTENT.length),
    ),
  canonicalPath: (env, { cwd }) =>
    trial(
      () => env.canonicalPath("a"),
      (result) => equal(unwrap(result), `${cwd}/file`),
    ),
  canonicalChain: (env, { cwd }) =>
    trial(
      () => env.canonicalChain("a"),
      (result) => deepEqual(unwrap(result), { hops: [`${cwd}/b`, `${cwd}/c`, `${cwd}/file`], end: "complete" }),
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
    return compare(prepare(env, await rig.sshd()), await rig.emptyRoundTrip(), DELAYED_CALLS);
  },
}));
