import { fork } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { unwrap } from "@execenv/core";
import { labLanes, labS3, needs } from "@execenv/lab";
import { createLanes } from "@execenv/lanes";
import { scratch } from "../copy/trees.ts";

/** By name, what gives the `snapshots` of a store that no other test uses. */
export const STORES = {
  folder: (context) => ({ store: scratch(context) }),
  s3(context) {
    needs(context, "s3");
    const { bucket, ...access } = labS3();
    return { store: `s3://${bucket}/${randomUUID()}`, ...access };
  },
};

/** One of the lab's lanes, with more options and keys. */
export function labLane(name, { options = {}, ...rest } = {}) {
  const lane = labLanes()[name];
  return { ...lane, options: { ...lane.options, ...options }, ...rest };
}

/** A host lane whose envs each get a workspace, below a folder that goes with the test. */
export const onHost = (context, snapshots) => ({
  type: "host",
  options: { workspaceBase: scratch(context) },
  snapshots,
});

export function lanesOf(context, lanes) {
  const made = unwrap(createLanes({ version: 1, lanes }));
  context.onTestFinished(() => made.close());
  return made;
}

export async function run(env, command) {
  const { exitCode, stdout, stderr } = unwrap(await env.exec(command));
  if (exitCode !== 0) throw new Error(`${command} ended with ${exitCode}: ${stderr}`);
  return stdout;
}

/** Another process with one lane. `ask` has it make a call of `replica.js`, and gives the answer. */
export async function startReplica(context, lane) {
  const child = fork(new URL("replica.js", import.meta.url), { execArgv: [] });
  const exited = once(child, "exit");
  const kill = () => (child.kill("SIGKILL"), exited);
  context.onTestFinished(kill);
  const ask = async (...call) => {
    child.send(call);
    return (await Promise.race([once(child, "message"), exited.then(() => ["The replica has ended."])]))[0];
  };
  await ask("load", lane);
  return { child, ask, kill };
}
