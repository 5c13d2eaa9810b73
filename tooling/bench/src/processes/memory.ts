import { equal } from "node:assert/strict";
import { type ExecutionEnv, unwrap } from "@execenv/core";
import { createHostEnv } from "@execenv/host";
import { answer } from "../child.ts";
import { residentMib } from "../resident.ts";
import type { SshOptions } from "../rig.ts";

const MIB = 2 ** 20;
const BYTES = 1024 * MIB;
const CHUNK_BYTES = 64 * 1024;
const PRINT = `yes 'a line of output, as a build prints it' | head -c ${BYTES}`;

/** The calls whose memory is measured. Each returns the number of bytes that it transferred. */
const WORKLOADS = {
  async exec(env: ExecutionEnv) {
    const { exitCode, stdout, dropped } = unwrap(await env.exec(PRINT));
    equal(exitCode, 0);
    return stdout.length + (dropped.stdout?.bytes ?? 0);
  },
  async execStream(env: ExecutionEnv) {
    let bytes = 0;
    for await (const event of env.execStream(PRINT)) {
      if (event.type === "stdout") bytes += event.data.length;
      if (event.type === "exit") equal(event.exitCode, 0);
      if (event.type === "error") throw event.error;
    }
    return bytes;
  },
  async readStream(env: ExecutionEnv) {
    unwrap(await env.exec(["truncate", "-s", String(BYTES), "large"]));
    let bytes = 0;
    for await (const chunk of unwrap(await env.readStream("large"))) bytes += chunk.length;
    return bytes;
  },
  async writeStream(env: ExecutionEnv) {
    async function* source() {
      // A new buffer for each chunk: with one reused buffer, queued chunks would not show up as memory.
      for (let sent = 0; sent < BYTES; sent += CHUNK_BYTES) yield Buffer.alloc(CHUNK_BYTES, 1);
    }
    unwrap(await env.writeStream("large", source()));
    return unwrap(await env.fileInfo("large")).size;
  },
};

export type MemoryRequest = { workload: keyof typeof WORKLOADS } & ({ ssh: SshOptions } | { host: { cwd: string } });

answer(async (request: MemoryRequest) => {
  const env = "ssh" in request ? (await import("@execenv/ssh")).createSshEnv(request.ssh) : createHostEnv(request.host);
  try {
    unwrap(await env.exec("true"));
    const before = residentMib("VmRSS");
    equal(await WORKLOADS[request.workload](env), BYTES);
    return { ours: residentMib("VmHWM"), peer: before };
  } finally {
    await env.remove("large", { force: true });
    await env.destroy();
  }
});
