import { constants } from "node:os";
import { untilAborted } from "../abort.ts";
import type { CommandListener, SignalSender, StartedCommand, TerminalRequest } from "../contract/command-backend.ts";
import type { TerminalSize } from "../contract/shell.ts";
import type { TerminalChannel, TerminalSite } from "../contract/terminal-backend.ts";
import { toEnvError } from "../convert-errors.ts";
import { EnvError } from "../errors.ts";
import { notSupported } from "../not-supported.ts";
import { MAX_TIMER_MS, settledWithin } from "../timer.ts";
import { endedEarly, noTerminal, startTimedOut, terminalLost, unusableFolder } from "./failures.ts";
import { TerminalInput } from "./input.ts";
import { TERMINAL_SCRIPT } from "./leader.generated.ts";
import { createMarker, TerminalOutput } from "./output.ts";

/** How long to wait for a channel's exit status after its output has ended. */
const STATUS_LAG_MS = 5000;
/** The leader shell's exit codes when the command sends HUP or KILL to the process group that they share. */
const KILLED_WITH_COMMAND = [constants.signals.SIGHUP, constants.signals.SIGKILL].map((signal) => 128 + signal);

type Exit = Awaited<StartedCommand["finished"]>;

/**
 * Runs a command in a terminal, and passes on only the command's own output. This is the part of `startTerminal` that
 * is the same on every target.
 */
export async function runInTerminal(
  site: TerminalSite,
  request: TerminalRequest,
  listener: CommandListener,
): Promise<StartedCommand> {
  const { size, abortSignal } = request;
  const marker = createMarker();
  const keepAliveSeconds = site.keepAliveMs ? Math.ceil(Math.min(site.keepAliveMs, MAX_TIMER_MS) / 1000) : "";
  const program = `${TERMINAL_SCRIPT}lead_terminal '${marker}' ${size.cols} ${size.rows} ${keepAliveSeconds}\n`;
  const channel = await site.open(program, abortSignal).catch((thrown: unknown) => {
    site.release(true).catch(() => {});
    throw thrown;
  });
  const command = new TerminalCommand(site, channel, marker, request, listener);
  try {
    const prepared = untilAborted(Promise.race([command.prepared, command.finished]), abortSignal);
    if (!(await settledWithin(prepared, site.connectTimeoutMs))) throw startTimedOut(site.connectTimeoutMs);
    await prepared;
  } catch (thrown) {
    command.abandon();
    throw thrown;
  }
  command.begin();
  return command;
}

class TerminalCommand implements StartedCommand {
  /** Resolves when the terminal has its size, and is set to close if the client dies. */
  readonly prepared: Promise<unknown>;
  readonly finished: Promise<Exit>;
  readonly #site: TerminalSite;
  readonly #channel: TerminalChannel;
  readonly #input: TerminalInput;
  readonly #sender: Promise<SignalSender | undefined>;
  #resolveSender: (sender: SignalSender | undefined) => void = () => {};
  #settle: (outcome: number | EnvError) => void = () => {};
  #phase: "preparing" | "begun" | "finished" = "preparing";

  constructor(
    site: TerminalSite,
    channel: TerminalChannel,
    marker: string,
    { cwd, size }: TerminalRequest,
    listener: CommandListener,
  ) {
    this.#site = site;
    this.#channel = channel;
    this.#input = new TerminalInput(channel.stdin);
    this.#sender = new Promise((resolve) => (this.#resolveSender = resolve));
    this.finished = new Promise((resolve, reject) => {
      this.#settle = (outcome) =>
        outcome instanceof EnvError ? reject(outcome) : resolve({ exitCode: outcome, outputOpen: false });
    });
    let resolveLeader = (_pid: number): void => {};
    this.prepared = new Promise<number>((resolve) => (resolveLeader = resolve)).then((leader) =>
      Promise.all([site.guard(leader), channel.resize?.(size)]),
    );
    const output = new TerminalOutput(marker, {
      output: (bytes) => this.#phase === "begun" && listener.output("stdout", bytes),
      report: (name, value) => {
        if (this.#phase === "finished") return;
        // Pids 0 and 1 are rejected, because signalling them or their group would reach far more than this command.
        if (name === "READY" && value > 1) resolveLeader(value);
        else if (name === "STARTED" && value > 1) this.#start(value);
        else if (name === "EXIT") this.#finish(exitCodeOf(value));
        else if (name === "NO_CWD") this.#finish(unusableFolder(cwd));
        else this.#finish(name === "NO_TERMINAL" ? noTerminal() : endedEarly(output.startupOutput, undefined));
      },
    });
    void this.#watch(output);
    void site.lost?.then((error) => this.#finish(error));
  }

  /** Sends the newline that the leader shell waits for before it starts the command. */
  begin(): void {
    if (this.#phase !== "preparing") return;
    this.#phase = "begun";
    this.#channel.stdin.write("\n");
  }

  readonly signal: SignalSender = async (name) => {
    if (name === "TERM" || name === "KILL") this.#input.resumeOutput();
    return (await (await this.#sender)?.(name)) ?? false;
  };

  setPaused(paused: boolean): void {
    this.#channel.stdout[paused ? "pause" : "resume"]();
  }

  /** The terminal closes with the command, so there is no wait for its children. */
  detach(): void {}

  abandon(): void {
    this.#finish(new EnvError("aborted", "The call was given up.", { mayHaveRun: true }));
  }

  write(data: Uint8Array): Promise<void> {
    return this.#input.type(data);
  }

  async closeStdin(): Promise<void> {
    void this.#input.end();
  }

  async resize(size: TerminalSize): Promise<void> {
    if (!this.#channel.resize) throw notSupported("resizing a terminal");
    // Wait for the start: until then, the leader shell may still set the initial size and undo this one.
    await this.#sender;
    if (this.#phase !== "finished") await Promise.race([this.#channel.resize(size), this.finished]);
  }

  #start(pid: number): void {
    this.#resolveSender(this.#site.started(pid));
    this.#input.unlock();
  }

  /**
   * Reads the output until the channel ends. The leader shell outlives the command, so an end before the `EXIT` record
   * means that the shell was killed or the connection was lost.
   */
  async #watch(output: TerminalOutput): Promise<void> {
    const { stdout, exited } = this.#channel;
    let status: number | undefined;
    let cause: unknown;
    const reported = exited.then(
      (exitCode) => (status = exitCode),
      (thrown: unknown) => (cause = thrown),
    );
    await new Promise<void>((resolve) => {
      for (const event of ["end", "close", "error"]) stdout.on(event, () => resolve());
      exited.catch(() => resolve());
      stdout.on("data", (chunk: Buffer) => {
        try {
          output.push(chunk);
        } catch (thrown) {
          this.#finish(terminalLost(thrown));
        }
      });
    });
    if (this.#phase !== "finished") await settledWithin(reported, STATUS_LAG_MS);
    if (this.#phase === "finished") return;
    const outcome =
      this.#phase === "preparing"
        ? endedEarly(output.startupOutput, cause)
        : (KILLED_WITH_COMMAND.find((exitCode) => exitCode === status) ?? terminalLost(cause));
    // If the target no longer responds, the whole sandbox may have died, so that error replaces the outcome.
    this.#settle(await this.#close(true).then(() => outcome, toEnvError));
  }

  #finish(outcome: number | EnvError): void {
    if (this.#phase !== "finished") this.#close(outcome instanceof EnvError).catch(() => {});
    this.#settle(outcome);
  }

  #close(hangUp: boolean): Promise<void> {
    this.#phase = "finished";
    this.#resolveSender(undefined);
    this.#input.close();
    const released = this.#site.release(hangUp);
    void (async () => this.#channel.close())().catch(() => {});
    return released;
  }
}

/** ksh93 reports death by signal n as 256 + n, and other shells as 128 + n. */
function exitCodeOf(status: number): number {
  return status > 256 ? status - 128 : status;
}
