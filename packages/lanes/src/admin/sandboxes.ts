import { type Fleet, type SandboxInfo, Slots, throwIfAborted } from "@execenv/core/adapter";
import { toResult } from "@execenv/core/internal";
import type { PruneOptions, SandboxReport } from "../lanes.ts";
import type { LaneRuntime } from "../runtime/lane-runtime.ts";

const REMOVALS_AT_ONCE = 8;

type Select = (sandbox: SandboxInfo, fleet: Fleet) => boolean | Promise<boolean>;

export function prune(lanes: readonly LaneRuntime[], options: PruneOptions): Promise<SandboxReport> {
  const { dryRun, abortSignal } = options;
  const remove: Select = (sandbox, fleet) =>
    sandbox.state === "abandoned" && (dryRun === true || fleet.removeAbandoned(sandbox, abortSignal));
  return listSandboxes(lanes, options, remove);
}

/** Reports the sandboxes for which `select` returns true. A sandbox that several lanes can see is counted once. */
export async function listSandboxes(
  lanes: readonly LaneRuntime[],
  options: PruneOptions,
  select: Select = () => true,
): Promise<SandboxReport> {
  const { labels = {}, abortSignal } = options;
  const report: SandboxReport = { lanes: [], sandboxes: [], failures: [] };
  const seen = new Set<string>();
  const slots = new Slots(REMOVALS_AT_ONCE);
  const isWanted = (sandbox: SandboxInfo): boolean =>
    !seen.has(sandbox.id) && Object.entries(labels).every(([name, value]) => sandbox.labels[name] === value);

  for (const runtime of lanes) {
    const lane = runtime.name;
    const reportFailure = async (task: Promise<void>): Promise<void> => {
      const result = await toResult(() => task);
      if (!result.ok) report.failures.push({ lane, error: result.error });
    };
    const queryFleet = async (fleet: Fleet): Promise<void> => {
      report.lanes.push(lane);
      const selections = (await fleet.list(abortSignal)).filter(isWanted).map(async (sandbox) => {
        seen.add(sandbox.id);
        if (await slots.run(async () => select(sandbox, fleet))) report.sandboxes.push({ lane, ...sandbox });
      });
      await Promise.all(selections.map(reportFailure));
    };
    await reportFailure(runtime.withFleet(queryFleet, abortSignal));
    throwIfAborted(abortSignal);
  }
  report.sandboxes.sort((left, right) => left.createdAt.localeCompare(right.createdAt));
  return report;
}
