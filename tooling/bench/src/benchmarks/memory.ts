import type { Benchmark } from "../benchmark.ts";
import { askOnce } from "../child.ts";
import type { MemoryRequest } from "../processes/memory.ts";

const WORKLOADS = ["exec", "execStream", "readStream", "writeStream"] as const;

export const memory: Benchmark[] = ["host", "ssh"].flatMap((lane) =>
  WORKLOADS.map((workload) => ({
    name: `${lane}: memory, 1 GiB ${workload}`,
    peer: "before the call",
    figure: "extra",
    target: { under: 100, unit: "MiB" },
    async measure(rig) {
      const place = lane === "ssh" ? { ssh: await rig.sshOptions("loopback") } : { host: { cwd: rig.scratch() } };
      return askOnce("memory", { workload, ...place } satisfies MemoryRequest);
    },
  })),
);
