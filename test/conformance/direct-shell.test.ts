import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { unwrap } from "@execenv/core";
import { labLanes, needs } from "@execenv/lab";
import { expect, test } from "vitest";
import { createLaneEnv } from "./lanes.ts";

// A conformance case can only use an env, so it cannot compare with a shell started without one. This test can, through
// the lab.
const STATE = "umask; ulimit -n; env";
/** Variables that a shell sets by itself, depending on where and how it was started. */
const OWN_VARIABLES = /^(_|PWD|OLDPWD|SHLVL|RANDOM)=/;

const linesOf = (text) => new Set(text.split("\n").filter((line) => !OWN_VARIABLES.test(line)));

test.for(["dash-gnu", "busybox", "mksh-toybox", "bash-no-setsid"])(
  "on %s, a command has the umask, limits and variables of a shell started directly",
  async (name, context) => {
    needs(context, name);
    const env = createLaneEnv(name, {});
    context.onTestFinished(() => env.destroy());
    const { stdout } = unwrap(await env.exec(STATE));
    const [program, ...rest] = labLanes()[name].options.argv;
    const direct = await promisify(execFile)(program, [...rest, env.target.shell, "-c", STATE]);
    expect(linesOf(stdout)).toEqual(linesOf(direct.stdout));
    expect(stdout).toContain("\nHOME=");
  },
);
