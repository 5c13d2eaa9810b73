import { match } from "node:assert/strict";
import { execFile } from "node:child_process";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import type { Benchmark } from "../benchmark.ts";
import { compare, DELAYED_CALLS, type Trial, trial } from "../compare.ts";

const BIN = fileURLToPath(new URL("../../../../apps/cli/bin/execenv.js", import.meta.url));

const row = (args: string[], expected: RegExp): Benchmark => ({
  name: `command: start of ${args.join(" ")}`,
  peer: "node -e 0",
  figure: "time",
  target: { atMost: 3, unit: "×" },
  measure(rig) {
    // Only PATH is passed on: a variable such as NODE_EXTRA_CA_CERTS would slow both sides and improve the ratio.
    const options = { cwd: rig.scratch(), env: { PATH: process.env.PATH } };
    const node = (words: string[], output: RegExp): Trial =>
      trial(
        () => promisify(execFile)(process.execPath, words, options),
        ({ stdout }) => match(stdout, output),
      );
    return compare(node([BIN, ...args], expected), node(["-e", "0"], /^$/), DELAYED_CALLS);
  },
});

export const startUp: Benchmark[] = [row(["--help"], /^Usage: execenv/), row(["exec", "--", "echo", "ok"], /^ok\n$/)];
