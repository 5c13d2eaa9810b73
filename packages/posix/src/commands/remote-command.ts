import { type EnvError, ExecutionError } from "@execenv/core";
import {
  type CommandListener,
  type CommandRequest,
  type SignalSender,
  type StartedCommand,
} from "@execenv/core/adapter";
import type { Link } from "../link.ts";
import type { EngineShell, Exchange, StreamName } from "../protocol/engine-shell.ts";
import { call } from "../protocol/quote.ts";
import { garbledReply, isStatus, retire } from "../protocol/request.ts";
import { Brake } from "./brake.ts";
import { InputFeed } from "./input-feed.ts";
import type { LaunchRequest, Marker } from "./launch-request.ts";
import type { Processes } from "./processes.ts";
import { exitCodeOf, isSafeToSignal, unusableFolder } from "./reports.ts";

type Exit = Awaited<StartedCommand["finished"]>;

/** A command has a few, besides the two that answer each frame of its input. */
const MAX_RECORDS = 100;

/** What a command needs to run on a shell. */
interface Launch {
  link: Link;
  processes: Processes;
  shell: EngineShell;
  request: CommandRequest;
  launch: LaunchRequest;
  marker: Marker;
  listener: CommandListener;
}

/** One command on one of the engine's shells. Each stream carries its output, then `exit`, then `end`. */
export class RemoteCommand implements StartedCommand, Exchange {
  readonly finished: Promise<Exit>;
  readonly #context: Launch;
  readonly #input: InputFeed | undefined;
  readonly #sender: Promise<SignalSender | undefined>;
  readonly #exited: Set<StreamName> = new Set();
  readonly #ended: Set<StreamName> = new Set();
  #announceSender: (sender: SignalSender | undefined) => void = () => {};
  #settle: (outcome: Exit | EnvError) => void = () => {};
  #leader: string | undefined;
  #exitCode: number = Number.NaN;
  #relays: string = "";
  #brake: Brake | undefined;
  #outputOpen: boolean = false;
  #failure: EnvError | undefined;
  #over: boolean = false;
  #records: number = 0;

  constructor(context: Launch) {
    const { shell, request, launch } = context;
    this.#context = context;
    this.#sender = new Promise((resolve) => (this.#announceSender = resolve));
    this.finished = new Promise((resolve, reject) => {
      this.#settle = (outcome) => (outcome instanceof Error ? reject(outcome) : resolve(outcome));
    });
    shell.attend(this);
    shell.send(launch.line, launch.payload);
    if (request.stdin !== undefined) this.#input = new InputFeed(shell, launch.payload !== undefined);
    if (typeof request.stdin === "object") this.#input?.close(request.stdin);
  }

  readonly signal: SignalSender = async (name) => (await (await this.#sender)?.(name)) ?? false;

  setPaused(paused: boolean): void {
    if (this.#over) return;
    this.#context.shell.setPaused(paused);
    this.#brake?.follow(paused);
  }

  detach(): void {
    if (this.#over) return;
    // All that the command itself wrote is here. Only its shell is lost, if its relays cannot be ended.
    const giveUpShell = (): void => this.#finish({ exitCode: this.#exitCode, outputOpen: true }, false);
    this.#context.link
      .control(call("signal_relays", "KILL", this.#context.shell.identity, this.#relays))
      .then(({ status }) => status === 0 || giveUpShell(), giveUpShell);
  }

  abandon(): void {
    if (!this.#over) retire(this.#context.shell);
  }

  async write(data: Uint8Array): Promise<void> {
    await this.#input?.write(data);
  }

  closeStdin(): Promise<void> {
    this.#input?.close();
    return Promise.resolve();
  }

  data(stream: StreamName, bytes: Buffer): void {
    this.#context.listener.output(stream, bytes);
  }

  held(): void {
    this.#input?.flushOutput();
  }

  record(stream: StreamName, [name, ...values]: string[]): void {
    if (++this.#records > MAX_RECORDS + 2 * (this.#input?.framesSent ?? 0)) throw garbledReply();
    if (name === "started") this.#start(values);
    else if (name === "fed") this.#input?.acknowledge();
    else if (name === "input_refused") this.#input?.refuse();
    else if (name === "exit") this.#exit(stream, values[0]);
    else if (name === "end") this.#end(stream, values);
    else if (name === "no_cwd") this.#failure = unusableFolder(this.#context.request.cwd);
    else if (name === "broken") this.lost(carrierLost());
    else if (name === "no_pipes") this.#finish(noPipes(), false);
  }

  lost(error: EnvError): void {
    if (!this.#over && this.#exited.size === 0) this.#context.processes.strayed(this.#context.marker, this.#leader);
    this.#finish(error, false);
  }

  #start([leader, ...relays]: string[]): void {
    const { link, shell } = this.#context;
    // A second leader would be a stranger, and get our signals.
    if (this.#leader !== undefined) throw garbledReply();
    if (!isSafeToSignal(leader)) return;
    this.#leader = leader;
    this.#relays = relays.join(" ");
    if (link.deepBuffers) this.#brake = new Brake(link, shell.identity, this.#relays);
    this.#announceSender(this.#context.processes.started(leader, this.#context.marker));
    if (this.#context.launch.payload) this.#input?.acknowledge();
  }

  #exit(stream: StreamName, status: string | undefined): void {
    if (this.#exited.has(stream) || (stream === "stdout" && !isStatus(status))) throw garbledReply();
    if (stream === "stdout") this.#exitCode = exitCodeOf(Number(status));
    if (this.#exited.add(stream).size < 2) return;
    const { listener } = this.#context;
    // The wait for its children's output must not run while that is held back.
    const released = this.#brake?.remove();
    if (released) void released.then(() => listener.exited());
    else listener.exited();
  }

  #end(stream: StreamName, [held]: string[]): void {
    if (held) this.#outputOpen = true;
    if (this.#ended.add(stream).size < 2) return;
    const whole = this.#exited.size === 2 && this.#leader !== undefined && Number.isInteger(this.#exitCode);
    this.#finish(
      this.#failure ?? (whole ? { exitCode: this.#exitCode, outputOpen: this.#outputOpen } : carrierLost()),
      whole,
    );
  }

  #finish(outcome: Exit | EnvError, shellIsSound: boolean): void {
    if (this.#over) return;
    this.#over = true;
    const { link, processes, shell } = this.#context;
    shell.attend(undefined);
    void this.#brake?.remove();
    const inStep = this.#input?.finish() ?? true;
    if (!(shellIsSound && inStep)) retire(shell);
    link.commands.release(shell);
    if (this.#leader !== undefined) processes.ended(this.#leader);
    this.#announceSender(undefined);
    this.#settle(outcome);
  }
}

function noPipes(): ExecutionError {
  const message = "Cannot start the command: the target could not create a FIFO in its temporary folder. Is it full?";
  return new ExecutionError("spawn_error", message, { retryable: true });
}

function carrierLost(): ExecutionError {
  const message =
    "A process that carries the command's input or output was killed on the target, or could not start there. The result is not known.";
  return new ExecutionError("transport_lost", message, { mayHaveRun: true });
}
