import { randomBytes } from "node:crypto";
import { EnvError, ExecutionError, RemoteExecutionError } from "@execenv/core";
import {
  encodeName,
  MAX_TIMER_MS,
  messageOf,
  onAbort,
  printable,
  type SignalSender,
  type TerminalRequest,
  type TerminalSite,
} from "@execenv/core/adapter";
import { launchScript, type Marker } from "../commands/launch-request.ts";
import type { Processes } from "../commands/processes.ts";
import type { Dialect } from "../dialect.ts";
import type { Link } from "../link.ts";
import { TERMINAL_LAUNCHER } from "../programs.generated.ts";
import type { EngineShell } from "../protocol/engine-shell.ts";
import { call, quoteVerbatim } from "../protocol/quote.ts";
import { type Reply, request, retire } from "../protocol/request.ts";
import type { Channel, Transport } from "../transport.ts";

/** What a target with terminals adds to its link. */
export interface Terminals {
  transport: Transport;
  connectTimeoutMs: number;
  keepAliveMs: number | undefined;
}

interface TerminalContext extends Terminals {
  link: Link;
  dialect: Dialect;
  processes: Processes;
}

/** A channel with a terminal, and a file shell that puts its script in place and guards it. */
export class RemoteTerminal implements TerminalSite {
  readonly connectTimeoutMs: number;
  readonly keepAliveMs: number | undefined;
  readonly lost: Promise<EnvError>;
  readonly #context: TerminalContext;
  readonly #request: TerminalRequest;
  readonly #marker: Marker;
  #announceLoss: (error: EnvError) => void = () => {};
  #guard: EngineShell | undefined;
  #lastRequest: Promise<unknown> = Promise.resolve();
  #sessionLeader: number | undefined;
  #command: { pid: number; leader: string } | undefined;

  constructor(context: TerminalContext, request: TerminalRequest) {
    this.connectTimeoutMs = context.connectTimeoutMs;
    this.keepAliveMs = context.keepAliveMs;
    this.#context = context;
    this.#request = request;
    this.#marker = context.processes.nextMarker();
    this.lost = new Promise((resolve) => (this.#announceLoss = resolve));
  }

  async open(program: string, abortSignal: AbortSignal): Promise<Channel> {
    const { link, dialect } = this.#context;
    const script = encodeName(this.#script(program));
    const path = `${dialect.temp}/terminal-${randomBytes(8).toString("hex")}`;
    const guard = await link.files.acquire("own", abortSignal);
    this.#guard = guard;
    // A kill must not have to wait for a channel.
    link.files.keepOneReady();
    const cancel = onAbort(abortSignal, () => retire(guard));
    const { status, stderr } = await this.#ask(call("stage_terminal", path, script.length), script).finally(cancel);
    if (status === 0) return this.#openChannel(path, abortSignal);
    // A part of the payload may be unread.
    retire(guard);
    throw notStaged(stderr);
  }

  async guard(leader: number): Promise<void> {
    this.#sessionLeader = leader;
    await this.#ask(call("guard_terminal", leader));
  }

  started(pid: number): SignalSender {
    this.#command = { pid, leader: `$(unless_reused ${pid} ${this.#sessionLeader})` };
    return this.#context.processes.started(this.#command.leader, this.#marker);
  }

  async release(hangUp: boolean): Promise<void> {
    const { link, processes } = this.#context;
    const guard = this.#guard;
    if (this.#command) processes.ended(this.#command.leader, String(this.#command.pid));
    if (!guard) return;
    await this.#ask(hangUp ? "hang_up_terminal" : "close_terminal").finally(() => link.files.release(guard));
  }

  /** In braces, so that no part of it runs unless all of it is there. */
  #script(program: string): string {
    const { dialect, processes } = this.#context;
    const [soft, hard] = processes.nextMarker() ?? [];
    const launch = launchScript({ ...this.#request, stdin: undefined }, dialect, this.#marker);
    const settings = `_sh=${quoteVerbatim(dialect.programs.sh)}`;
    const prepare = call("prepare_terminal", soft, hard);
    return `{\n${TERMINAL_LAUNCHER}\n${settings}\n${prepare}\nstart_command() { ${launch}; }\n${program}}\n`;
  }

  async #openChannel(path: string, abortSignal: AbortSignal): Promise<Channel> {
    const { transport, connectTimeoutMs } = this.#context;
    const attempt = new AbortController();
    const timer = setTimeout(() => attempt.abort(), Math.min(connectTimeoutMs, MAX_TIMER_MS));
    const cancel = onAbort(abortSignal, () => attempt.abort());
    try {
      const channel = await transport.open(["sh", path], { pty: this.#request.size, abortSignal: attempt.signal });
      channel.stderr.on("error", () => {}).resume();
      return channel;
    } catch (cause) {
      if (attempt.signal.aborted) throw tooSlow(connectTimeoutMs);
      if (cause instanceof EnvError) throw cause;
      throw new RemoteExecutionError("connect_failed", `Could not open a terminal: ${printable(messageOf(cause))}`, {
        cause,
      });
    } finally {
      clearTimeout(timer);
      cancel();
    }
  }

  /** Requests take turns, and between them the guard listens for a loss. */
  #ask(code: string, payload?: Uint8Array): Promise<Reply> {
    const guard = this.#guard as EngineShell;
    const reply = this.#lastRequest.then(async () => {
      const answer = await request(guard, code, { payload });
      guard.attend({ data() {}, record() {}, lost: this.#announceLoss });
      return answer;
    });
    this.#lastRequest = reply.catch(() => {});
    return reply;
  }
}

function notStaged(stderr: string): ExecutionError {
  const message = `Cannot start the command: the target could not write to its temporary folder (${printable(stderr.trim())}). Is it full?`;
  return new ExecutionError("spawn_error", message, { retryable: true });
}

function tooSlow(limitMs: number): RemoteExecutionError {
  const message = `The target opened no terminal within ${limitMs} ms. Check it, or raise connectTimeoutMs.`;
  return new RemoteExecutionError("connect_failed", message, { reason: "timeout" });
}
