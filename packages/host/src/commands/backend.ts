import type { Socket } from "node:net";
import { type CommandBackend, type CommandListener, type CommandRequest, ExecutionError } from "@execenv/core";
import { createProcessMarkers, type OpenContext, runInTerminal } from "@execenv/core/adapter";
import type { TempFolder } from "../files/temp-folder.ts";
import { hasProcfs, readProcessFile } from "../procfs.ts";
import { createTerminalSite } from "../terminal/host-terminal.ts";
import type { Watchdog } from "../watchdog.ts";
import { HostBackground, type HostCommand } from "./background.ts";
import { LauncherPool } from "./launcher-pool.ts";
import { type Marker, planCommand } from "./plan.ts";
import { PosixSessions } from "./posix-sessions.ts";
import { ProcessSet } from "./process-set.ts";
import { createProcfsTable, psTable } from "./process-table.ts";
import type { Programs } from "./programs.ts";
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
  // On Linux `ps` reads /proc, so it is no fallback when /proc is unusable.
  const fallbackTable = process.platform === "linux" ? undefined : psTable;
  const table = procfs ? createProcfsTable() : fallbackTable;
  const pool = new LauncherPool(procfs ? programs.setsid : undefined);
  const posixSessions = new PosixSessions(markers ? undefined : (live) => watchdog.setProcessGroups(live));
  const nextMarker = (): Marker | undefined => markers && { hard: markers.hard, soft: markers.nextSoft() };
  /** Output pipes of finished commands that child processes still have open. */
  const heldOutput = new Set<Socket>();
  const allProcesses = new ProcessSet(table, {
    posixSessions: () => posixSessions.ids(),
    isMarker: ({ hard }) => hard === markers?.hard,
  });

  context.defer("end the shells that start commands", () => {
    posixSessions.close();
    for (const output of heldOutput) output.destroy();
    return pool.close();
  });

  async function start(request: CommandRequest, listener: CommandListener): Promise<HostCommand> {
    const marker = nextMarker();
    if (markers) watchdog.setMarker(markers.hard);
    const plan = planCommand(request, inherited, programs, marker);
    const { launcher, pipes } = await startCommand(request, plan, listener, pool, heldOutput);
    const posixSession = posixSessions.add(launcher.pid, launcher.startTime);
    const processes = new ProcessSet(table, {
      posixSessions: () => posixSessions.ids(posixSession),
      isMarker: ({ hard, soft }) => hard === marker?.hard && soft === marker.soft,
    });

    const awaitExit = async (): Promise<number> => {
      const exitCode = await launcher.exitCode();
      // The keeper died, so the command's exit could no longer be detected nor its timeout enforced. Kill it.
      if (exitCode === undefined) await processes.signal("KILL");
      posixSessions.leaderExited(posixSession);
      if (exitCode === undefined) throw exitStatusLost();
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
      signal: (name) => processes.signal(name),
      signalNow: (name) => processes.signalNow(name),
      setPaused: (paused) => pipes.setPaused(paused),
      detach: () => void pipes.detach(),
      abandon: release,
      write: (data) => pipes.write(data),
      closeStdin: async () => pipes.closeInput(),
    };
  }

  const backgroundCommands = new Set<HostBackground>();
  context.defer("close the background commands' output", () => {
    for (const command of backgroundCommands) void command.discard();
  });

  const { connectTimeoutMs } = context;
  const terminalContext = { programs, inherited, tempFolder, table, posixSessions, connectTimeoutMs };
  return {
    start,
    startTerminal: (request, listener) =>
      runInTerminal(createTerminalSite(terminalContext, request, nextMarker()), request, listener),
    signalAll: (name) => allProcesses.signal(name),
    prepareBackground: (request) => new HostBackground(request, start, backgroundCommands),
  };
}

function exitStatusLost(): ExecutionError {
  return new ExecutionError(
    "transport_lost",
    "The shell that waited for the command was killed, so its exit status is unknown. The next call starts a new one.",
    { mayHaveRun: true },
  );
}
