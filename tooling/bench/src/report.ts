import { availableParallelism, cpus, loadavg, release, type } from "node:os";
import type { Outcome, Target } from "./benchmark.ts";

export interface Report {
  version: 1;
  machine: string;
  outcomes: Outcome[];
}

/** Call it before the run, so that the load is that of everything else. */
export function describeMachine(): string {
  const processor = `${availableParallelism()} cores of ${cpus()[0]?.model.trim()}`;
  return `${processor}, ${type()} ${release()}, Node ${process.versions.node}, load ${loadavg()[0]?.toFixed(1)} at the start`;
}

const HEADINGS = ["Benchmark", "execenv", "Compared with", "Target", "Measured", "Verdict"];

/** A table that reads well in a terminal and is Markdown too, so the docs take it as it is. */
export function formatReport({ machine, outcomes }: Report): string {
  const rows = [HEADINGS, ...outcomes.map(cellsOf)];
  const widths = HEADINGS.map((_, column) => Math.max(...rows.map((row) => row[column]?.length ?? 0)));
  const table = rows
    .toSpliced(
      1,
      0,
      widths.map((width) => "-".repeat(width)),
    )
    .map((row) => `| ${row.map((cell, column) => cell.padEnd(widths[column] ?? 0)).join(" | ")} |`);
  const notes = new Set(outcomes.flatMap(({ note }) => note ?? []));
  const failures = outcomes.flatMap((outcome) => ("error" in outcome ? `${outcome.name}: ${outcome.error}` : []));
  return [table.join("\n"), `Measured on ${machine}.`, ...notes, ...failures].join("\n\n");
}

function cellsOf(outcome: Outcome): string[] {
  const { name, peer, target, verdict } = outcome;
  const figure = (amount: string) =>
    ({
      speed: `${amount}× the speed`,
      time: `${amount}× the time`,
      memory: `${amount}× the memory`,
      extra: `${amount} ${target.unit} more`,
      own: `${amount} ${target.unit}`,
    })[outcome.figure];
  const goal = figure(describeBound(target));
  if (!("measured" in outcome)) return [name, "", peer, goal, "", verdict];
  const { measured } = outcome;
  const amount = (value: number) =>
    `${value.toFixed(value < 10 ? 2 : value < 100 ? 1 : 0)} ${target.unit === "MiB" || outcome.figure === "memory" ? "MiB" : "ms"}`;
  const result = figure(measured.figure.toFixed(target.unit === "×" ? 2 : 1));
  return [name, amount(measured.ours), `${peer}: ${amount(measured.peer)}`, goal, result, verdict];
}

function describeBound(target: Target): string {
  if ("atLeast" in target) return `≥ ${target.atLeast}`;
  return "atMost" in target ? `≤ ${target.atMost}` : `< ${target.under}`;
}
