import { constants } from "node:os";
import { untilAborted } from "../abort.ts";
import type { CommandListener, SignalSender, StartedCommand, TerminalRequest } from "../contract/backend.ts";
import type { TerminalSize } from "../contract/shell.ts";
import type { TerminalChannel, TerminalSite } from "../contract/terminal-backend.ts";
import { toEnvError } from "../convert-errors.ts";
import { EnvError } from "../errors.ts";
import { notSupported } from "../not-supported.ts";
import { MAX_TIMER_MS, settledWithin } from "../timer.ts";
import { endedEarly, noAnswer, noTerminal, terminalLost, unusableFolder } from "./failures.ts";
import { Keyboard } from "./keyboard.ts";
import { TERMINAL_SCRIPT } from "./leader.generated.ts";
import { createMarker, Screen } from "./screen.ts";

/** How long a channel's status may lag behind the end of its output. */
const STATUS_LAG_MS = 5000;
/** What the leader dies of, together with the command, when that sends one of these to its own group. */
const SHARED_DEATHS = [constants.signals.SIGHUP, constants.signals.SIGKILL].map((signal) => 128 + signal);

type Exit = Awaited<StartedCommand["finished"]>;

/** Runs a command in a terminal that shows nothing else. It is all of `startTerminal` that does not depend on the target. */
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
    if (!(await settledWithin(prepared, site.connectTimeoutMs))) throw noAnswer(site.connectTimeoutMs);
    await prepared;
  } catch (thrown) {
    command.abandon();
    throw thrown;
  }
  command.begin();
  return command;
}

class TerminalCommand implements StartedCommand {
  /** Resolves when the terminal has its size and its guard. */
  readonly prepared: Promise<unknown>;
  readonly finished: Promise<Exit>;
  readonly #site: TerminalSite;
  readonly #channel: TerminalChannel;
  readonly #keyboard: Keyboard;
  readonly #sender: Promise<SignalSender | undefined>;
  #announceSender: (sender: SignalSender | undefined) => void = () => {};
  #settle: (outcome: number | EnvError) => void = () => {};
  #phase: "preparing" | "begun" | "over" = "preparing";

  constructor(
    site: TerminalSite,
    channel: TerminalChannel,
    marker: string,
    { cwd, size }: TerminalRequest,
    listener: CommandListener,
  ) {
    this.#site = site;
    this.#channel = channel;
    this.#keyboard = new Keyboard(channel.stdin);
    this.#sender = new Promise((resolve) => (this.#announceSender = resolve));
    this.finished = new Promise((resolve, reject) => {
      this.#settle = (outcome) =>
        outcome instanceof EnvError ? reject(outcome) : resolve({ exitCode: outcome, outputOpen: false });
    });
    let announceLeader = (_pid: number): void => {};
    this.prepared = new Promise<number>((resolve) => (announceLeader = resolve)).then((leader) =>
      Promise.all([site.guard(leader), channel.resize?.(size)]),
    );
    const screen = new Screen(marker, {
      output: (bytes) => this.#phase === "begun" && listener.output("stdout", bytes),
      report: (name, value) => {
        if (this.#phase === "over") return;
        // A signal to 0 or 1 would reach far more than one command.
        if (name === "READY" && value > 1) announceLeader(value);
        else if (name === "STARTED" && value > 1) this.#start(value);
        else if (name === "EXIT") this.#finish(exitCodeOf(value));
        else if (name === "NO_CWD") this.#finish(unusableFolder(cwd));
        else this.#finish(name === "NO_TERMINAL" ? noTerminal() : endedEarly(screen.lastWords, undefined));
      },
    });
    void this.#watch(screen);
    void site.lost?.then((error) => this.#finish(error));
  }

  /** Lets the leader start the command. The echo of this line comes before the command's output. */
  begin(): void {
    if (this.#phase !== "preparing") return;
    this.#phase = "begun";
    this.#channel.stdin.write("\n");
  }

  readonly signal: SignalSender = async (name) => {
    if (name === "TERM" || name === "KILL") this.#keyboard.resumeOutput();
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
    return this.#keyboard.type(data);
  }

  closeStdin(): Promise<void> {
    void this.#keyboard.end();
    return Promise.resolve();
  }

  async resize(size: TerminalSize): Promise<void> {
    if (!this.#channel.resize) throw notSupported("resizing a terminal");
    // Until the start, the leader may still set the first size.
    await this.#sender;
    if (this.#phase !== "over") await Promise.race([this.#channel.resize(size), this.finished]);
  }

  #start(pid: number): void {
    this.#announceSender(this.#site.started(pid));
    this.#keyboard.unlock();
  }

  /** The leader outlasts the command, so an end of the channel means that it was killed, or that the link is lost. */
  async #watch(screen: Screen): Promise<void> {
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
          screen.show(chunk);
        } catch (thrown) {
          this.#finish(terminalLost(thrown));
        }
      });
    });
    if (this.#phase !== "over") await settledWithin(reported, STATUS_LAG_MS);
    if (this.#phase === "over") return;
    const outcome =
      this.#phase === "preparing"
        ? endedEarly(screen.lastWords, cause)
        : (SHARED_DEATHS.find((death) => death === status) ?? terminalLost(cause));
    // Only an answer from the target shows that the sandbox has not died with the command.
    this.#settle(await this.#close(true).then(() => outcome, toEnvError));
  }

  #finish(outcome: number | EnvError): void {
    if (this.#phase !== "over") this.#close(outcome instanceof EnvError).catch(() => {});
    this.#settle(outcome);
  }

  #close(hangUp: boolean): Promise<void> {
    this.#phase = "over";
    this.#announceSender(undefined);
    this.#keyboard.close();
    const released = this.#site.release(hangUp);
    void (async () => this.#channel.close())().catch(() => {});
    return released;
  }
}

/** ksh93 reports death by signal as 256 + n. */
function exitCodeOf(status: number): number {
  return status > 256 ? status - 128 : status;
}
