import type { SignalSender } from "@execenv/core/adapter";
import type { Marker } from "../commands/plan.ts";
import type { ProcessEntry, ProcessTable } from "../commands/process-table.ts";
import { signalProcess } from "../commands/signals.ts";

/** Signals a terminal command's processes one by one: their group also has the shell that reports the exit code. */
export function createTerminalSignaller(
  table: ProcessTable | undefined,
  command: { pid: number; parent: number; marker: Marker | undefined },
): SignalSender {
  // Members found by the last scan. They stay members even if a signal has since killed their parent.
  let lastMembers = new Set<string>();

  function membersOf(processes: readonly ProcessEntry[]): number[] {
    const members = new Map<number, string>();
    const belongs = ({ pid, parent, identity, marker }: ProcessEntry): boolean =>
      (pid === command.pid && parent === command.parent) ||
      members.has(parent) ||
      lastMembers.has(identity) ||
      (marker !== undefined && marker.hard === command.marker?.hard && marker.soft === command.marker.soft);
    for (let before = -1; members.size > before; ) {
      before = members.size;
      for (const entry of processes.filter(belongs)) members.set(entry.pid, entry.identity);
    }
    lastMembers = new Set(members.values());
    return [...members.keys()];
  }

  return async (name) => {
    const processes = await table?.list().catch(() => undefined);
    return (processes ? membersOf(processes) : [command.pid]).filter((pid) => signalProcess(pid, name)).length > 0;
  };
}
