import { ok } from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { type ExecutionEnv, unwrap } from "@execenv/core";
import { createHostEnv } from "@execenv/host";
import { copyTree } from "@execenv/workspace";
import { checkEcho, ECHO } from "../benchmarks/echo.ts";
import { CONTENT } from "../benchmarks/small-calls.ts";
import { alternate, median, percentile99, type Schedule, type Trial, trial } from "../compare.ts";
import { DELAY_MS, type Rig, type Route } from "../rig.ts";
import { agentTask, CALLS_PER_ROUND, COMMANDS_PER_ROUND, ROUNDS, SOURCE } from "./agent-task.ts";
import { type Client, clientByEnv } from "./client.ts";
import { floorOf } from "./floor.ts";
import { type Lane, PEER_ROLES, type PeerRole } from "./lane.ts";

export type Role = "ours" | PeerRole | "floor";
export type Workload = "exec" | "read" | "write" | "task";

/** Statistics of call times, in milliseconds. */
export interface Summary {
  median: number;
  p99: number;
  total: number;
}

export type Side = { role: Role; name: string } & Record<Workload, Summary>;

/** The measurements of one lane and its peers. If the lane failed, there is an error and no measurement. */
export interface LaneResult {
  lane: string;
  route: Route;
  sides: Side[];
  error?: string;
}

const SINGLE_CALLS: Schedule = { batches: 20, callsPerBatch: 5, warmUpBatches: 1 };
const SCHEDULES: Record<Workload, Schedule> = {
  exec: SINGLE_CALLS,
  read: SINGLE_CALLS,
  write: SINGLE_CALLS,
  // The agent task needs no warm-up, because the other workloads run first.
  task: { batches: ROUNDS, callsPerBatch: CALLS_PER_ROUND, warmUpBatches: 0 },
};

export const nameOf = (lane: string, route: Route): string => (route === "delayed" ? `${lane} +${DELAY_MS} ms` : lane);

export async function measureLane(lane: Lane, route: Route, rig: Rig): Promise<LaneResult> {
  try {
    return { lane: lane.name, route, sides: await measureSides(lane, route, rig) };
  } catch (error) {
    return { lane: lane.name, route, sides: [], error: String(error) };
  }
}

async function measureSides(lane: Lane, route: Route, rig: Rig): Promise<Side[]> {
  const { env, ...peers } = await lane.open(rig, route);
  const here = await rig.connected(createHostEnv());
  const clients = [
    { role: "ours" as const, name: "execenv", client: clientByEnv(env) },
    ...PEER_ROLES.flatMap((role) => (peers[role] ? { role, ...peers[role] } : [])),
  ];
  const sides: ({ role: Role; name: string } & Record<Workload, Trial>)[] = [];
  for (const { role, name, client } of clients) {
    const folder = `${env.cwd}/${role}`;
    unwrap(await copyTree(here, SOURCE, env, `${folder}/src`));
    unwrap(await env.writeFile(`${folder}/file`, CONTENT));
    sides.push({ role, name, ...trialsOf(client, env, folder) });
  }
  const { fileCall, command } = await floorOf(rig, route);
  let calls = 0;
  const task = () => (calls++ % CALLS_PER_ROUND < COMMANDS_PER_ROUND ? command() : fileCall());
  sides.push({ role: "floor", name: "the floor", exec: command, read: fileCall, write: fileCall, task });

  function run(workload: Workload): Promise<number[][]> {
    const trials = sides.map((side) => side[workload]);
    return alternate(trials, SCHEDULES[workload]);
  }
  const times = {
    exec: await run("exec"),
    read: await run("read"),
    write: await run("write"),
    task: await run("task"),
  };
  return sides.map(({ role, name }, at) => {
    const of = (workload: Workload): Summary => summarise(times[workload][at] ?? []);
    return { role, name, exec: of("exec"), read: of("read"), write: of("write"), task: of("task") };
  });
}

function trialsOf(client: Client, env: ExecutionEnv, folder: string): Record<Workload, Trial> {
  const path = `${folder}/file`;
  const steps = agentTask(client, `${folder}/src`);
  const checkContent = (content: Buffer, bytes: Uint8Array) =>
    ok(content.equals(bytes), `${path} has the wrong content.`);
  return {
    exec: trial(() => client.exec(ECHO), checkEcho),
    read: trial(
      () => client.read(path),
      (bytes) => checkContent(CONTENT, bytes),
    ),
    write() {
      const content = randomBytes(CONTENT.length);
      return trial(
        () => client.write(path, content),
        async () => checkContent(content, unwrap(await env.readBinaryFile(path))),
      )();
    },
    task: () => steps.shift()?.() ?? Promise.reject(new Error("The task has no more calls.")),
  };
}

function summarise(times: number[]): Summary {
  return { median: median(times), p99: percentile99(times), total: times.reduce((sum, time) => sum + time) };
}
