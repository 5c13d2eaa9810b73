import type { Socket } from "node:net";
import { ExecutionError } from "@execenv/core";
import {
  type CommandBackend,
  type CommandListener,
  type CommandRequest,
  createProcessMarkers,
  type OpenContext,
  runInTerminal,
} from "@execenv/core/adapter";
import type { TempFolder } from "../files/temp-folder.ts";
import { hasProcfs, readProcessFile } from "../procfs.ts";
import { HostTerminal } from "../terminal/host-terminal.ts";
import type { Watchdog } from "../watchdog.ts";
import { HostBackground, type HostCommand } from "./background.ts";
import { Family } from "./family.ts";
import { LauncherPool } from "./launcher-pool.ts";
import { planCommand } from "./plan.ts";
import { createProcfsTable, psTable } from "./process-table.ts";
import type { Programs } from "./programs.ts";
import { Sessions } from "./sessions.ts";
import { startCommand } from "./start.ts";

export function createCommandBackend(
  programs: Programs,
  inherited: ReadonlyMap<string, string>,
  tempFolder: TempFolder,
  watchdog: Watchdog,
  context: OpenContext,
): CommandBackend {
  const procfs = hasProcfs();
  const markers = procfs ? createProcessMarkers(readProcessFile("self", "limits")) : undefined;
  // Linux's `ps` reads /proc, and is no better than that is.
  const fallbackTable = process.platform === "linux" ? undefined : psTable;
  const table = procfs ? createProcfsTable() : fallbackTable;
  const pool = new LauncherPool(procfs ? programs.setsid : undefined);
  const sessions = new Sessions(markers ? undefined : (live) => watchdog.guardGroups(live));
  const heldOutput = new Set<Socket>();
  const everyone = new Family(table, {
    sessions: () => sessions.ids(),
    isMarker: ({ hard }) => hard === markers?.hard,
  });

  context.defer("end the shells that start commands", () => {
    sessions.close();
    for (const output of heldOutput) output.destroy();
    return pool.close();
  });

  async function start(request: CommandRequest, listener: CommandListener): Promise<HostCommand> {
    const marker = markers && { hard: markers.hard, soft: markers.nextSoft() };
    if (markers) watchdog.guardMarked(markers.hard);
    const plan = planCommand(request, inherited, programs, marker);
    const { launcher, pipes } = await startCommand(request, plan, listener, pool, heldOutput);
    const session = sessions.add(launcher.pid, launcher.start);
    const family = new Family(table, {
      sessions: () => sessions.ids(session),
      isMarker: ({ hard, soft }) => hard === marker?.hard && soft === marker.soft,
    });

    const awaitExit = async (): Promise<number> => {
      const exitCode = await launcher.exitCode();
      // No one could learn of its end any more, or enforce its timeout.
      if (exitCode === undefined) await family.signal("KILL");
      sessions.leaderExited(session);
      if (exitCode === undefined) throw statusLost();
      listener.exited();
      return exitCode;
    };
    const release = (): void => {
      pipes.close();
      launcher.discard();
    };
    const exited = awaitExit();
    return {
      exited,
      finished: exited.then(async (exitCode) => ({ exitCode, outputOpen: await pipes.outputOpen })).finally(release),
      signal: (name) => family.signal(name),
      signalNow: (name) => family.signalNow(name),
      setPaused: (paused) => pipes.setPaused(paused),
      detach: () => void pipes.detach(),
      abandon: release,
      write: (data) => pipes.write(data),
      closeStdin: async () => pipes.closeInput(),
    };
  }

  const background = new Set<HostBackground>();
  context.defer("close the background commands' output", () => {
    for (const command of background) void command.discard();
  });

  return {
    start,
    startTerminal(request, listener) {
      const marker = markers && { hard: markers.hard, soft: markers.nextSoft() };
      const host = { programs, inherited, tempFolder, table, sessions, connectTimeoutMs: context.connectTimeoutMs };
      return runInTerminal(new HostTerminal(host, request, marker), request, listener);
    },
    signalAll: (name) => everyone.signal(name),
    prepareBackground: (request) => new HostBackground(request, start, background),
  };
}

function statusLost(): ExecutionError {
  return new ExecutionError(
    "transport_lost",
    "The shell that waited for the command was killed, so its exit status is unknown. The next call starts a new one.",
    { mayHaveRun: true },
  );
}
