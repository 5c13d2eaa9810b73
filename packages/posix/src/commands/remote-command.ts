import { type EnvError, ExecutionError } from "@execenv/core";
import type { CommandListener, CommandRequest, SignalSender, StartedCommand } from "@execenv/core/adapter";
import { unusableFolder } from "@execenv/core/internal";
import type { EngineShell, ShellListener, StreamName } from "../protocol/engine-shell.ts";
import { discardShell, garbledReply, isExitStatus } from "../protocol/request.ts";
import { call } from "../protocol/shell-call.ts";
import type { LaunchRequest, Marker } from "./launch-request.ts";
import type { CommandContext } from "./process-tracker.ts";
import { RelayThrottle } from "./relay-throttle.ts";
import { exitCodeOf, isSafeToSignal } from "./reported-values.ts";
import { StdinSender } from "./stdin-sender.ts";

type Exit = Awaited<StartedCommand["finished"]>;

/** A command causes only a few records, plus two for each frame of its stdin. More than this is a broken target. */
const MAX_RECORDS = 100;

interface RemoteCommandOptions extends CommandContext {
  shell: EngineShell;
  request: CommandRequest;
  launch: LaunchRequest;
  marker: Marker;
  listener: CommandListener;
}

/** One command on a command shell. Each stream carries its output, then an `exit` record, then an `end` record. */
export class RemoteCommand implements StartedCommand, ShellListener {
  readonly finished: Promise<Exit>;
  readonly #options: RemoteCommandOptions;
  readonly #stdin: StdinSender | undefined;
  /** Resolves when the command has started, or with `undefined` if it never does. */
  readonly #signalSender: Promise<SignalSender | undefined>;
  readonly #exitSeenOn: Set<StreamName> = new Set();
  readonly #endSeenOn: Set<StreamName> = new Set();
  #resolveSignalSender: (sender: SignalSender | undefined) => void = () => {};
  #settle: (outcome: Exit | EnvError) => void = () => {};
  #leader: string | undefined;
  #exitCode: number = Number.NaN;
  #relayPids: string = "";
  #throttle: RelayThrottle | undefined;
  #outputOpen: boolean = false;
  #failure: EnvError | undefined;
  #settled: boolean = false;
  #recordCount: number = 0;

  constructor(options: RemoteCommandOptions) {
    const { shell, request, launch } = options;
    this.#options = options;
    this.#signalSender = new Promise((resolve) => (this.#resolveSignalSender = resolve));
    this.finished = new Promise((resolve, reject) => {
      this.#settle = (outcome) => (outcome instanceof Error ? reject(outcome) : resolve(outcome));
    });
    shell.setListener(this);
    shell.send(launch.line, launch.payload);
    if (request.stdin !== undefined) this.#stdin = new StdinSender(shell, launch.payload !== undefined);
    if (typeof request.stdin === "object") this.#stdin?.close(request.stdin);
  }

  readonly signal: SignalSender = async (name) => (await (await this.#signalSender)?.(name)) ?? false;

  setPaused(paused: boolean): void {
    if (this.#settled) return;
    this.#options.shell.setPaused(paused);
    this.#throttle?.setPaused(paused);
  }

  detach(): void {
    if (this.#settled) return;
    // The command's own output has all arrived. So if the relays cannot be killed, return the result and drop the shell.
    const dropShell = (): void => this.#finish({ exitCode: this.#exitCode, outputOpen: true }, false);
    this.#options.connection
      .urgentRequest(call("signal_relays", "KILL", this.#options.shell.identity, this.#relayPids))
      .then(({ status }) => status === 0 || dropShell(), dropShell);
  }

  abandon(): void {
    if (!this.#settled) discardShell(this.#options.shell);
  }

  async write(data: Uint8Array): Promise<void> {
    await this.#stdin?.write(data);
  }

  async closeStdin(): Promise<void> {
    this.#stdin?.close();
  }

  data(stream: StreamName, bytes: Buffer): void {
    this.#options.listener.output(stream, bytes);
  }

  outputDelayed(): void {
    this.#stdin?.flushOutput();
  }

  record(stream: StreamName, [name, ...values]: string[]): void {
    if (++this.#recordCount > MAX_RECORDS + 2 * (this.#stdin?.framesSent ?? 0)) throw garbledReply();
    if (name === "started") this.#onStarted(values);
    else if (name === "stdin_written") this.#stdin?.acknowledge();
    else if (name === "stdin_closed") this.#stdin?.discardInput();
    else if (name === "exit") this.#onExit(stream, values[0]);
    else if (name === "end") this.#onEnd(stream, values);
    else if (name === "no_cwd") this.#failure = unusableFolder(this.#options.request.cwd);
    else if (name === "pipeline_failed") this.lost(pipelineFailed());
    else if (name === "no_pipes") this.#finish(noPipes(), false);
  }

  lost(error: EnvError): void {
    const { processes, marker } = this.#options;
    if (!this.#settled && this.#exitSeenOn.size === 0) processes.commandLost(marker, this.#leader);
    this.#finish(error, false);
  }

  #onStarted([leader, ...relayPids]: string[]): void {
    const { connection, processes, shell, marker, launch } = this.#options;
    // A second `started` record could name an unrelated process, which would then get this command's signals.
    if (this.#leader !== undefined) throw garbledReply();
    if (!isSafeToSignal(leader)) return;
    this.#leader = leader;
    this.#relayPids = relayPids.join(" ");
    if (connection.target.deepBuffers) this.#throttle = new RelayThrottle(connection, shell.identity, this.#relayPids);
    this.#resolveSignalSender(processes.addCommand(leader, marker));
    if (launch.payload) this.#stdin?.acknowledge();
  }

  #onExit(stream: StreamName, status: string | undefined): void {
    if (this.#exitSeenOn.has(stream) || (stream === "stdout" && !isExitStatus(status))) throw garbledReply();
    if (stream === "stdout") this.#exitCode = exitCodeOf(Number(status));
    if (this.#exitSeenOn.add(stream).size < 2) return;
    const { listener } = this.#options;
    // exited() starts a short wait for the output of the command's children, so the relays must be running again first.
    const resumed = this.#throttle?.close();
    if (resumed) void resumed.then(() => listener.exited());
    else listener.exited();
  }

  #onEnd(stream: StreamName, [outputOpen]: string[]): void {
    if (outputOpen) this.#outputOpen = true;
    if (this.#endSeenOn.add(stream).size < 2) return;
    const isComplete = this.#exitSeenOn.size === 2 && this.#leader !== undefined && Number.isInteger(this.#exitCode);
    const outcome = isComplete ? { exitCode: this.#exitCode, outputOpen: this.#outputOpen } : pipelineFailed();
    this.#finish(this.#failure ?? outcome, isComplete);
  }

  #finish(outcome: Exit | EnvError, canReuseShell: boolean): void {
    if (this.#settled) return;
    this.#settled = true;
    const { connection, processes, shell } = this.#options;
    shell.setListener(undefined);
    void this.#throttle?.close();
    const inSync = this.#stdin?.finish() ?? true;
    if (!(canReuseShell && inSync)) discardShell(shell);
    connection.commandShells.release(shell);
    if (this.#leader !== undefined) processes.commandEnded(this.#leader);
    this.#resolveSignalSender(undefined);
    this.#settle(outcome);
  }
}

function noPipes(): ExecutionError {
  const message = "Cannot start the command: the target could not create a FIFO in its temporary folder. Is it full?";
  return new ExecutionError("spawn_error", message, { retryable: true });
}

function pipelineFailed(): ExecutionError {
  const message =
    "A process that copies the command's input or output was killed on the target, or could not start there. The result is not known.";
  return new ExecutionError("transport_lost", message, { mayHaveRun: true });
}
