import { equal, ok } from "node:assert/strict";
import { createHash, randomBytes } from "node:crypto";
import { type ExecutionEnv, unwrap } from "@execenv/core";
import type { Benchmark } from "../benchmark.ts";
import { alternate, LONG_CALLS, median, type Trial, trial } from "../compare.ts";
import { type Client, clientByEnv } from "../lanes/client.ts";
import { type Lane, PEER_ROLES } from "../lanes/lane.ts";

const LARGE = 64 * 2 ** 20;

/** Prepares the target for an upload or a download, and returns a function that makes the trial for a client. */
type Direction = (env: ExecutionEnv, path: string, content: Buffer) => Promise<(client: Client) => Trial>;

const up: Direction = async (env, path, content) => {
  const digest = createHash("md5").update(content).digest("hex");
  const checkAndRemove = async () => {
    equal(unwrap(await env.exec(`md5sum <${path} && rm -f ${path}`)).stdout, `${digest}  -\n`);
  };
  return (client) => trial(() => client.write(path, content), checkAndRemove);
};

const down: Direction = async (env, path, content) => {
  unwrap(await env.writeFile(path, content));
  const check = (bytes: Uint8Array) => ok(content.equals(bytes), "What was read differs from the file.");
  return (client) => trial(() => client.read(path), check);
};

/** A large file each way, against whichever of the lane's peers is the fastest at it. */
export function bulkOf(lane: Lane): Benchmark[] {
  return Object.entries({ up, down }).map(([direction, prepare]) => ({
    name: `${lane.name}: 64 MiB ${direction}`,
    peer: "the fastest peer",
    figure: "speed",
    target: { atLeast: 0.9, unit: "×" },
    async measure(rig) {
      const { env, ...byRole } = await lane.open(rig, "loopback");
      const peers = PEER_ROLES.flatMap((role) => byRole[role] ?? []);
      const trialOf = await prepare(env, `${env.cwd}/file`, randomBytes(LARGE));
      const clients = [clientByEnv(env), ...peers.map(({ client }) => client)];
      const [ours = Number.NaN, ...theirs] = (await alternate(clients.map(trialOf), LONG_CALLS)).map(median);
      const peer = Math.min(...theirs);
      return { ours, peer, peerName: peers[theirs.indexOf(peer)]?.name };
    },
  }));
}
