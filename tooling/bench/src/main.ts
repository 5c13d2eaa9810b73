import { constants } from "node:os";
import { parseArgs } from "node:util";
import { judge, type Outcome } from "./benchmark.ts";
import { adb } from "./benchmarks/adb.ts";
import { copy } from "./benchmarks/copy.ts";
import { device } from "./benchmarks/device.ts";
import { docker } from "./benchmarks/docker.ts";
import { e2b } from "./benchmarks/e2b.ts";
import { hostExec, sshExec } from "./benchmarks/exec.ts";
import { guard } from "./benchmarks/guard.ts";
import { k8s } from "./benchmarks/k8s.ts";
import { memory } from "./benchmarks/memory.ts";
import { pools } from "./benchmarks/pools.ts";
import { ports } from "./benchmarks/port.ts";
import { roundTrips } from "./benchmarks/round-trips.ts";
import { snapshots } from "./benchmarks/snapshots.ts";
import { startUp } from "./benchmarks/start-up.ts";
import { terminal } from "./benchmarks/terminal.ts";
import { transfers } from "./benchmarks/transfers.ts";
import { walk } from "./benchmarks/walk.ts";
import { describeMachine, formatReport, type Report } from "./report.ts";
import { Rig } from "./rig.ts";

const BENCHMARKS = [
  ...roundTrips,
  terminal,
  walk,
  ...sshExec,
  ...transfers,
  ...ports,
  ...hostExec,
  ...memory,
  ...docker,
  ...k8s,
  ...e2b,
  ...adb,
  ...device,
  ...guard,
  ...copy,
  ...pools,
  ...startUp,
  ...snapshots,
];

const USAGE = `Usage: npm run bench -- [--json] [part of a name…]
Runs the benchmarks whose names have every given part:
${BENCHMARKS.map(({ name }) => `  ${name}`).join("\n")}`;

async function main(): Promise<number> {
  const { values, positionals } = parseArgs({
    options: { json: { type: "boolean" }, help: { type: "boolean" } },
    allowPositionals: true,
  });
  if (values.help) {
    console.log(USAGE);
    return 0;
  }
  const chosen = BENCHMARKS.filter(({ name }) =>
    positionals.every((part) => name.toLowerCase().includes(part.toLowerCase())),
  );
  if (chosen.length === 0) throw new Error(`No benchmark matches ${JSON.stringify(positionals.join(" "))}.`);

  const machine = describeMachine();
  const outcomes: Outcome[] = [];
  for (const benchmark of chosen) {
    console.error(`[${outcomes.length + 1}/${chosen.length}] ${benchmark.name}`);
    const rig = new Rig();
    outcomes.push(await judge(benchmark, rig));
    await rig.close();
  }
  const report: Report = { version: 1, machine, outcomes };
  console.log(values.json ? JSON.stringify(report, undefined, 2) : formatReport(report));
  return outcomes.every(({ verdict }) => verdict === "met") ? 0 : 1;
}

// Through process.exit, so that scratch folders are removed. Servers and children end with this process by themselves.
for (const signal of ["SIGINT", "SIGTERM"] as const)
  process.once(signal, () => process.exit(128 + constants.signals[signal]));

process.exitCode = await main().catch((error: Error) => {
  console.error(`${error.message}\n${USAGE}`);
  return 2;
});
