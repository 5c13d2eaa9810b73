import { randomBytes } from "node:crypto";
import { EnvError, ExecutionError, RemoteExecutionError } from "@execenv/core";
import {
  encodeName,
  MAX_TIMER_MS,
  messageOf,
  onAbort,
  printable,
  type SignalSender,
  Slots,
  type TerminalRequest,
  type TerminalSite,
} from "@execenv/core/adapter";
import { quote } from "@execenv/core/internal";
import { launchScript, type Marker } from "../commands/launch-request.ts";
import type { CommandContext } from "../commands/process-tracker.ts";
import { TERMINAL_LAUNCHER } from "../programs.generated.ts";
import type { EngineShell } from "../protocol/engine-shell.ts";
import { discardShell, type Reply, request } from "../protocol/request.ts";
import { call } from "../protocol/shell-call.ts";
import type { Channel } from "../transport.ts";

/**
 * A terminal on the target. Besides the terminal's own channel it reserves a file shell, the guard, which writes the
 * terminal's script and hangs the terminal up if the client goes away.
 */
export class RemoteTerminal implements TerminalSite {
  readonly connectTimeoutMs: number;
  readonly keepAliveMs: number | undefined;
  readonly lost: Promise<EnvError>;
  readonly #context: CommandContext;
  readonly #request: TerminalRequest;
  readonly #marker: Marker;
  readonly #guardLock: Slots = new Slots(1);
  #resolveLost: (error: EnvError) => void = () => {};
  #guard: EngineShell | undefined;
  #posixSessionLeader: number | undefined;
  #command: { pid: number; leader: string } | undefined;

  constructor(context: CommandContext, request: TerminalRequest) {
    this.connectTimeoutMs = context.connection.connectTimeoutMs;
    this.keepAliveMs = context.connection.target.keepAliveMs;
    this.#context = context;
    this.#request = request;
    this.#marker = context.processes.nextMarker();
    this.lost = new Promise((resolve) => (this.#resolveLost = resolve));
  }

  async open(program: string, abortSignal: AbortSignal): Promise<Channel> {
    const { connection, dialect } = this.#context;
    const script = encodeName(this.#script(program));
    const path = `${dialect.temp}/terminal-${randomBytes(8).toString("hex")}`;
    const guard = await connection.fileShells.acquire("unlimited", abortSignal);
    this.#guard = guard;
    // Keep a file shell ready, so that killing this command does not have to wait for a new channel.
    connection.fileShells.keepOneReady();
    const cancel = onAbort(abortSignal, () => discardShell(guard));
    const code = call("write_terminal_script", path, script.length);
    const { status, stderr } = await this.#sendToGuard(code, script).finally(cancel);
    if (status === 0) return this.#openChannel(path, abortSignal);
    // Part of the payload may be unread, so the shell cannot be reused.
    discardShell(guard);
    const message = `Cannot start the command: the target could not write to its temporary folder (${printable(stderr.trim())}). Is its disk full?`;
    throw new ExecutionError("spawn_error", message, { retryable: true });
  }

  async guard(leader: number): Promise<void> {
    this.#posixSessionLeader = leader;
    await this.#sendToGuard(call("guard_terminal", leader));
  }

  started(pid: number): SignalSender {
    this.#command = { pid, leader: `$(unless_reused ${pid} ${this.#posixSessionLeader})` };
    return this.#context.processes.addCommand(this.#command.leader, this.#marker);
  }

  async release(hangUp: boolean): Promise<void> {
    const { connection, processes } = this.#context;
    const guard = this.#guard;
    if (this.#command) processes.commandEnded(this.#command.leader, String(this.#command.pid));
    if (!guard) return;
    await this.#sendToGuard(hangUp ? "hang_up_terminal" : "close_terminal").finally(() =>
      connection.fileShells.release(guard),
    );
  }

  /** The script is in braces, so that if it is cut short it is a syntax error and nothing runs. */
  #script(program: string): string {
    const { dialect, processes } = this.#context;
    const prepare = call("prepare_terminal", ...(processes.nextMarker() ?? ["", ""]));
    const launch = launchScript("run_in_terminal", this.#request, dialect, this.#marker);
    const setSh = `_sh=${quote(dialect.programs.sh)}`;
    return `{\n${TERMINAL_LAUNCHER}\n${setSh}\n${prepare}\nstart_command() { ${launch}; }\n${program}}\n`;
  }

  async #openChannel(path: string, abortSignal: AbortSignal): Promise<Channel> {
    const { transport } = this.#context.connection.target;
    const attempt = new AbortController();
    const timer = setTimeout(() => attempt.abort(), Math.min(this.connectTimeoutMs, MAX_TIMER_MS));
    const cancel = onAbort(abortSignal, () => attempt.abort());
    try {
      const channel = await transport.open(["sh", path], { pty: this.#request.size, abortSignal: attempt.signal });
      channel.stderr.on("error", () => {}).resume();
      return channel;
    } catch (cause) {
      if (attempt.signal.aborted) throw openTimedOut(this.connectTimeoutMs);
      if (cause instanceof EnvError) throw cause;
      const message = `Could not open a terminal: ${printable(messageOf(cause))}`;
      throw new RemoteExecutionError("connect_failed", message, { cause });
    } finally {
      clearTimeout(timer);
      cancel();
    }
  }

  /** Sends one request at a time. Between requests, a listener stays on the guard to notice a lost connection. */
  #sendToGuard(code: string, payload?: Uint8Array): Promise<Reply> {
    const guard = this.#guard as EngineShell;
    return this.#guardLock.run(async () => {
      const reply = await request(guard, code, { payload });
      guard.setListener({ data() {}, record() {}, lost: this.#resolveLost });
      return reply;
    });
  }
}

function openTimedOut(timeoutMs: number): RemoteExecutionError {
  const message = `Timed out: the target opened no terminal within ${timeoutMs} ms. Check it, or raise connectTimeoutMs.`;
  return new RemoteExecutionError("connect_failed", message, { reason: "timeout" });
}
