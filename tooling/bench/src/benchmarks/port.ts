import { equal } from "node:assert/strict";
import { once } from "node:events";
import { connect, createServer } from "node:net";
import { unwrap } from "@execenv/core";
import type { Client } from "ssh2";
import type { Benchmark } from "../benchmark.ts";
import { compare, LONG_CALLS, type Trial, trial } from "../compare.ts";
import type { Rig } from "../rig.ts";

const LOOPBACK = "127.0.0.1";
const CONTENT = Buffer.alloc(64 * 2 ** 20, "content");

type Direction = "up" | "down";

/** Starts a server that replies with the number of bytes that it received, or with the test content if it received none. */
function startServer(rig: Rig): Promise<number> {
  return rig.listen(
    createServer({ allowHalfOpen: true }, (socket) => {
      socket.resume().on("end", () => socket.end(socket.bytesRead === 0 ? CONTENT : String(socket.bytesRead)));
    }),
  );
}

function forwardBySsh2(rig: Rig, client: Client, port: number): Promise<number> {
  return rig.listen(
    createServer({ allowHalfOpen: true, noDelay: true }, (socket) =>
      client.forwardOut(LOOPBACK, 0, LOOPBACK, port, (error, channel) =>
        error ? socket.destroy() : socket.pipe(channel).pipe(socket),
      ),
    ),
  );
}

function transferTrial(direction: Direction, port: number): Trial {
  async function call(): Promise<number> {
    const socket = connect({ host: LOOPBACK, port, allowHalfOpen: true });
    let answer = "";
    if (direction === "up") socket.end(CONTENT).on("data", (data) => (answer += String(data)));
    else socket.end().resume();
    await once(socket, "end");
    return direction === "up" ? Number(answer) : socket.bytesRead;
  }
  return trial(call, (size) => equal(size, CONTENT.length));
}

function throughPort(direction: Direction): Benchmark {
  return {
    name: `ssh: 64 MiB ${direction}, forwardPort`,
    peer: "ssh2's forwardOut",
    figure: "speed",
    target: { atLeast: 0.8, unit: "×" },
    async measure(rig) {
      const port = await startServer(rig);
      const ours = unwrap(await (await rig.sshEnv("loopback")).forwardPort(port));
      const theirs = await forwardBySsh2(rig, await rig.ssh2("loopback"), port);
      return compare(transferTrial(direction, ours.port), transferTrial(direction, theirs), LONG_CALLS);
    },
  };
}

export const ports: Benchmark[] = [throughPort("up"), throughPort("down")];
