import { randomBytes } from "node:crypto";
import { rm, writeFile } from "node:fs/promises";
import { ExecutionError, type SignalSender, type TerminalRequest } from "@execenv/core";
import { encodeName, messageOf, printable, type TerminalSite } from "@execenv/core/adapter";
import { quote } from "@execenv/core/internal";
import { type Marker, planCommand } from "../commands/plan.ts";
import type { PosixSession, PosixSessions } from "../commands/posix-sessions.ts";
import type { ProcessTable } from "../commands/process-table.ts";
import { type Programs, shellArgv } from "../commands/programs.ts";
import { LAUNCHER_SCRIPT, TERMINAL_SCRIPT } from "../commands/scripts.generated.ts";
import { fsPath } from "../files/fs-path.ts";
import type { TempFolder } from "../files/temp-folder.ts";
import { startTimeOf } from "../procfs.ts";
import { findPtyLibrary } from "./library.ts";
import { openRelay } from "./relay.ts";
import { createTerminalSignaller } from "./signaller.ts";

/** The PATH on which the terminal's own shell finds `rm`, `stty` and `sleep`. The user's command has its own PATH. */
const SYSTEM_PATH = "/usr/bin:/bin";

interface TerminalContext {
  programs: Programs;
  inherited: ReadonlyMap<string, string>;
  tempFolder: TempFolder;
  table: ProcessTable | undefined;
  posixSessions: PosixSessions;
  connectTimeoutMs: number;
}

/** A terminal on this machine. Its command is started by launcher.sh, like any other command. */
export function createTerminalSite(
  { programs, inherited, tempFolder, table, posixSessions, connectTimeoutMs }: TerminalContext,
  terminalRequest: TerminalRequest,
  marker: Marker | undefined,
): TerminalSite {
  const { cwd, size } = terminalRequest;
  let folder: string | undefined;
  let posixSession: PosixSession | undefined;
  let sender: SignalSender | undefined;

  return {
    connectTimeoutMs,
    async open(program) {
      const library = findPtyLibrary();
      if (typeof library !== "string") throw library;
      const call = { ...terminalRequest, cwd: ".", stdin: "pipe", mergeStderr: true } as const;
      const { kind, request, longText } = planCommand(call, inherited, programs, marker);
      const shell = shellArgv(kind.shell);
      const launch = `start_command() { launch ${[cwd, ...shell, "-s"].map(quote).join(" ")}; }`;
      const files = {
        script: encodeName(`${TERMINAL_SCRIPT}prepare_terminal\n${launch}\n${program}`),
        request: Buffer.concat([Buffer.from(LAUNCHER_SCRIPT), request]),
        text: longText ?? "",
      };
      try {
        folder = await tempFolder.createEntry(`terminal-${randomBytes(8).toString("hex")}`, "directory");
        for (const [name, content] of Object.entries(files)) await writeFile(fsPath(`${folder}/${name}`), content);
        const argv = [...shell, `${folder}/script`];
        const PATH = [SYSTEM_PATH, inherited.get("PATH")].filter(Boolean).join(":");
        return await openRelay({ library, argv, env: { ...kind.variables, PATH }, size });
      } catch (cause) {
        const message = `Cannot start a terminal: ${printable(messageOf(cause))}.`;
        throw new ExecutionError("spawn_error", message, { cause, retryable: true });
      }
    },

    /** Only tracks the POSIX session. If Node dies, the relay exits too and the kernel sends the terminal SIGHUP. */
    async guard(leader) {
      posixSession = posixSessions.add(leader, startTimeOf(leader));
    },

    started(pid) {
      const parent = (posixSession as PosixSession).id;
      return (sender = createTerminalSignaller(table, { pid, parent, marker }));
    },

    async release(hangUp) {
      if (posixSession) posixSessions.leaderExited(posixSession);
      // The terminal's shell deletes the folder when it starts. It never reported starting, so delete it here.
      else if (folder) await rm(fsPath(folder), { recursive: true, force: true });
      // After a hang-up, the command's exit could no longer be detected nor its timeout enforced. Kill it.
      if (hangUp) await sender?.("KILL");
    },
  };
}
