import type { Rig } from "./rig.ts";

/** What a benchmark's figure must be. */
export type Target = { unit: "×" | "ms" | "MiB" } & ({ atLeast: number } | { atMost: number } | { under: number });

export interface Measurement {
  /** Medians in ms, or resident memory in MiB. */
  ours: number;
  peer: number;
  /** What the target judges. */
  figure: number;
}

export interface Benchmark {
  name: string;
  peer: string;
  /** How the figure comes from the two measurements. */
  figure: "speed" | "time" | "memory" | "extra" | "own";
  target: Target;
  /** Printed with any table that has this row. */
  note?: string;
  measure: (rig: Rig) => Promise<{ ours: number; peer: number }>;
}

export type Outcome = Omit<Benchmark, "measure"> &
  ({ verdict: "met" | "MISSED"; measured: Measurement } | { verdict: "FAILED"; error: string });

export async function judge({ measure, ...benchmark }: Benchmark, rig: Rig): Promise<Outcome> {
  try {
    const { ours, peer } = await measure(rig);
    const figure = { speed: peer / ours, time: ours / peer, memory: ours / peer, extra: ours - peer, own: ours }[
      benchmark.figure
    ];
    return {
      ...benchmark,
      measured: { ours, peer, figure },
      verdict: meets(figure, benchmark.target) ? "met" : "MISSED",
    };
  } catch (error) {
    return { ...benchmark, verdict: "FAILED", error: String(error) };
  }
}

function meets(figure: number, target: Target): boolean {
  if ("atLeast" in target) return figure >= target.atLeast;
  return "atMost" in target ? figure <= target.atMost : figure < target.under;
}
