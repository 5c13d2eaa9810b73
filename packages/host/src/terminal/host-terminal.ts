import { randomBytes } from "node:crypto";
import { rm, writeFile } from "node:fs/promises";
import { ExecutionError } from "@execenv/core";
import {
  encodeName,
  messageOf,
  printable,
  type SignalSender,
  type TerminalChannel,
  type TerminalRequest,
  type TerminalSite,
} from "@execenv/core/adapter";
import { type Marker, planCommand, quote } from "../commands/plan.ts";
import type { ProcessTable } from "../commands/process-table.ts";
import { invoke, type Programs } from "../commands/programs.ts";
import { LAUNCHER_SCRIPT, TERMINAL_SCRIPT } from "../commands/scripts.generated.ts";
import type { Session, Sessions } from "../commands/sessions.ts";
import { native } from "../files/native-path.ts";
import type { TempFolder } from "../files/temp-folder.ts";
import { startTimeOf } from "../procfs.ts";
import { findPtyLibrary } from "./library.ts";
import { createTerminalSender } from "./processes.ts";
import { openRelay } from "./relay.ts";

/** Where the leader finds `rm`, `stty` and `sleep`. The command gets its own from its request. */
const SYSTEM_PATH = "/usr/bin:/bin";

interface TerminalContext {
  programs: Programs;
  inherited: ReadonlyMap<string, string>;
  tempFolder: TempFolder;
  table: ProcessTable | undefined;
  sessions: Sessions;
  connectTimeoutMs: number;
}

/** A terminal on this machine. Its command goes through the same launcher as any other. */
export class HostTerminal implements TerminalSite {
  readonly connectTimeoutMs: number;
  readonly #context: TerminalContext;
  readonly #request: TerminalRequest;
  readonly #marker: Marker | undefined;
  #folder: string | undefined;
  #session: Session | undefined;
  #sender: SignalSender | undefined;

  constructor(context: TerminalContext, request: TerminalRequest, marker: Marker | undefined) {
    this.connectTimeoutMs = context.connectTimeoutMs;
    this.#context = context;
    this.#request = request;
    this.#marker = marker;
  }

  async open(program: string): Promise<TerminalChannel> {
    const library = findPtyLibrary();
    if (typeof library !== "string") throw library;
    const { programs, inherited, tempFolder } = this.#context;
    const { cwd, size } = this.#request;
    const call = { ...this.#request, cwd: ".", stdin: "pipe", mergeStderr: true } as const;
    const { kind, request, longText } = planCommand(call, inherited, programs, this.#marker);
    const shell = invoke(kind.shell);
    const launch = `start_command() { launch ${[cwd, ...shell, "-s"].map(quote).join(" ")}; }`;
    const files = {
      script: encodeName(`${TERMINAL_SCRIPT}prepare_terminal\n${launch}\n${program}`),
      request: Buffer.concat([Buffer.from(LAUNCHER_SCRIPT), request]),
      text: longText ?? "",
    };
    try {
      const folder = await tempFolder.createEntry(`terminal-${randomBytes(8).toString("hex")}`, "directory");
      this.#folder = folder;
      for (const [name, content] of Object.entries(files)) await writeFile(native(`${folder}/${name}`), content);
      const argv = [...shell, `${folder}/script`];
      const PATH = [SYSTEM_PATH, inherited.get("PATH")].filter(Boolean).join(":");
      return await openRelay({ library, argv, env: { ...kind.variables, PATH }, size });
    } catch (cause) {
      const message = `Cannot start a terminal: ${printable(messageOf(cause))}.`;
      throw new ExecutionError("spawn_error", message, { cause, retryable: true });
    }
  }

  /** The relay ends with this process, and the kernel then hangs up. */
  guard(leader: number): Promise<void> {
    this.#session = this.#context.sessions.add(leader, startTimeOf(leader));
    return Promise.resolve();
  }

  started(pid: number): SignalSender {
    const parent = (this.#session as Session).id;
    this.#sender = createTerminalSender(this.#context.table, { pid, parent, marker: this.#marker });
    return this.#sender;
  }

  async release(hangUp: boolean): Promise<void> {
    if (this.#session) this.#context.sessions.leaderExited(this.#session);
    // A leader that has answered has removed the folder.
    else if (this.#folder) await rm(native(this.#folder), { recursive: true, force: true });
    // No one could learn of the command's end any more, or enforce its timeout.
    if (hangUp) await this.#sender?.("KILL");
  }
}
