import { ok } from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { createReadStream, createWriteStream } from "node:fs";
import { readFile, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { pipeline } from "node:stream/promises";
import { promisify } from "node:util";
import { type ExecutionEnv, unwrap } from "@execenv/core";
import type { TransferOptions } from "ssh2";
import type { Benchmark } from "../benchmark.ts";
import { compare, LONG_CALLS, trial } from "../compare.ts";

const MIB = 2 ** 20;
// About the largest request that OpenSSH takes. It is faster than ssh2's default of 32 KiB.
const PEER_SETTINGS: TransferOptions = { chunkSize: 252 * 1024, concurrency: 16 };

/** Transfers a file. A stream copies from file to file, like the peer; a whole-file call takes or returns the bytes. */
type Copy = (env: ExecutionEnv, from: string, to: string, content: Buffer) => Promise<Uint8Array | void>;

function transfer(direction: "up" | "down", method: string, copy: Copy): Benchmark {
  const peer = direction === "up" ? "fastPut" : "fastGet";
  return {
    name: `ssh: 64 MiB ${direction}, ${method}`,
    peer,
    figure: "speed",
    target: { atLeast: 0.9, unit: "×" },
    async measure(rig) {
      const sshd = await rig.sshd();
      const [local, remote] = [join(rig.scratch(), "file"), `${sshd.cwd}/file`];
      const here = { path: local, onDisk: local };
      const there = { path: remote, onDisk: sshd.outside(remote) };
      const [from, to] = direction === "up" ? [here, there] : [there, here];
      const content = randomBytes(64 * MIB);
      await writeFile(from.onDisk, content);
      async function checkAndRemove(received: unknown): Promise<void> {
        if (received instanceof Uint8Array) await writeFile(to.onDisk, received);
        ok(content.equals(await readFile(to.onDisk)), "The copy differs from the original.");
        await rm(to.onDisk);
      }
      const env = await rig.sshEnv("loopback");
      const sftp = await rig.sftp("loopback");
      const copyBySftp = promisify<string, string, TransferOptions>(sftp[peer].bind(sftp));
      return compare(
        trial(() => copy(env, from.path, to.path, content), checkAndRemove),
        trial(() => copyBySftp(from.path, to.path, PEER_SETTINGS), checkAndRemove),
        LONG_CALLS,
      );
    },
  };
}

export const transfers: Benchmark[] = [
  transfer("up", "writeStream", async (env, from, to) =>
    unwrap(await env.writeStream(to, createReadStream(from, { highWaterMark: MIB }))),
  ),
  transfer("up", "writeFile", async (env, _from, to, content) => unwrap(await env.writeFile(to, content))),
  transfer("down", "readStream", async (env, from, to) =>
    pipeline(unwrap(await env.readStream(from)), createWriteStream(to, { highWaterMark: MIB })),
  ),
  transfer("down", "readBinaryFile", async (env, from) => unwrap(await env.readBinaryFile(from))),
];
