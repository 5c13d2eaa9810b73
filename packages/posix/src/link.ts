import { randomInt } from "node:crypto";
import { EnvError, RemoteExecutionError } from "@execenv/core";
import { MAX_TIMER_MS, messageOf, onAbort, printable, settledWithin, untilAborted } from "@execenv/core/adapter";
import { type Dialect, parseDialect, settingsOf } from "./dialect.ts";
import { COMMAND_SHELL, FILE_SHELL, FIRST_SHELL, LAUNCHER } from "./programs.generated.ts";
import { boot, wasCut } from "./protocol/boot.ts";
import { EngineShell, type Loss } from "./protocol/engine-shell.ts";
import { call, quoteVerbatim } from "./protocol/quote.ts";
import { type Reply, request, retire } from "./protocol/request.ts";
import { ShellPool } from "./protocol/shell-pool.ts";
import type { Provisioned } from "./transport.ts";

const MAX_FILE_CALLS = 8;
const MAX_COMMANDS = 64;
/** Six of them are the engine's. */
const PROCESSES_PER_COMMAND = 16;
const DIAGNOSIS_LIMIT_MS = 5000;
/** Below the markers of commands, also of an env that runs in another's. */
const SHELL_MARKS = [2 ** 16, 2 ** 26] as const;
/** mksh counts in 32 bits with a sign, and the probe adds 1. */
const HARD_LIMITS = [2 ** 30, 2 ** 31 - 1] as const;
const MARK_SHELL = 'mark_shell "$_mark$_tag"';
const LAUNCHER_SETTING = `_launcher=${quoteVerbatim(LAUNCHER)}`;

interface LinkOptions {
  shell: string | undefined;
  isolated: boolean | undefined;
  tempName: string;
  isResumed: boolean;
}

/** The engine's shells on one target: those for files and kills, and those for commands. */
export class Link {
  readonly files: ShellPool = new ShellPool(
    () => this.#startForPool("sh", FILE_SHELL, MARK_SHELL),
    MAX_FILE_CALLS,
    () => this.#isUp(),
  );
  readonly commands: ShellPool;
  readonly deepBuffers: boolean;
  /** Called when a shell is lost in the middle of a request. */
  onLoss: () => void = () => {};
  readonly #target: Provisioned;
  readonly #connectTimeoutMs: number;
  readonly #closing: AbortController = new AbortController();
  readonly #settings: Promise<string>;
  #announceSettings: (settings: string) => void = () => {};
  #launcher: string = "sh";
  #losses: number = 0;

  constructor(target: Provisioned, connectTimeoutMs: number) {
    this.commands = new ShellPool(
      () => this.#startForPool(this.#launcher, `${COMMAND_SHELL}\n${LAUNCHER_SETTING}`, "prepare"),
      Math.min(MAX_COMMANDS, Math.ceil((target.maxProcesses ?? Number.POSITIVE_INFINITY) / PROCESSES_PER_COMMAND)),
      () => this.#isUp(),
    );
    this.deepBuffers = target.deepBuffers ?? false;
    this.#target = target;
    this.#connectTimeoutMs = connectTimeoutMs;
    this.#settings = new Promise((resolve) => (this.#announceSettings = resolve));
  }

  /** Probes the target, and starts one shell of each kind. From `onProbed` on, the temporary folder may exist. */
  async connect(options: LinkOptions, abortSignal: AbortSignal, onProbed: () => void): Promise<Dialect> {
    const { shell, isolated, tempName, isResumed } = options;
    const first = await this.#openBare("sh", abortSignal);
    const second = this.#start("sh", FILE_SHELL, `${MARK_SHELL}; print_namespace`);
    this.files.expect(second.then(({ shell }) => shell));
    const probe = call("probe", tempName, shell, randomInt(...SHELL_MARKS), isResumed, randomInt(...HARD_LIMITS));
    const probed = await boot(first, `${FIRST_SHELL}\n${LAUNCHER_SETTING}`, `${probe} && prepare`, abortSignal);
    this.#announceSettings(settingsOf(probed.stdout));
    onProbed();
    const dialect = parseDialect(probed.stdout, shell);
    this.#launcher = dialect.launcher;
    if (dialect.launcher === "sh") this.commands.adopt(first);
    else retire(first);
    // An adapter knows that its channels lead to its own sandbox, so a command need not wait for the second.
    if (isolated) return dialect;
    const { reply } = await untilAborted(second, abortSignal);
    if (reply.stdout.toString().trim() !== dialect.namespace) throw separateSandboxes();
    return dialect;
  }

  /** A short request that waits behind no other call. If a shell is free, it is written before this returns. */
  async control(code: string, onSent?: (shell: EngineShell) => void): Promise<Reply> {
    const shell = this.files.takeIdle() ?? (await this.files.acquire("urgent"));
    onSent?.(shell);
    try {
      return await request(shell, code);
    } finally {
      this.files.release(shell);
    }
  }

  /** Limits a request. A connection can die in silence while new ones work, so after that the next one gets a new one. */
  async within<T>(limitMs: number, ask: (onSent: (shell: EngineShell) => void) => Promise<T>): Promise<T> {
    let asked: EngineShell | undefined;
    const reply = ask((shell) => (asked = shell));
    if (await settledWithin(reply, limitMs)) return reply;
    this.#target.transport.doubt?.();
    if (asked) retire(asked);
    this.dropIdle();
    this.files.openAnother();
    throw new RemoteExecutionError("transport_lost", `The target did not answer within ${limitMs} ms.`);
  }

  /** Does nothing where the adapter has no way. */
  async signalAsRoot(signal: string, pids: readonly number[]): Promise<void> {
    await this.#target.signalAsRoot?.(signal, pids);
  }

  /** Ends a file shell in the middle of a request. Closing its channel alone would leave its tools running. */
  async interrupt(shell: EngineShell): Promise<boolean> {
    try {
      if (shell.usable) await this.control(call("signal_processes", "KILL", "", "", "", shell.identity));
      return true;
    } catch {
      return false;
    } finally {
      retire(shell);
    }
  }

  /** Closes the shells that are not at work. */
  dropIdle(): void {
    for (const pool of [this.files, this.commands]) pool.dropIdle();
  }

  close(): void {
    const error = new RemoteExecutionError("destroyed", "The env has been destroyed. Create a new one.");
    this.files.close(error);
    this.commands.close(error);
    this.#closing.abort(error);
  }

  #isUp(): boolean {
    return this.files.listening || this.commands.listening;
  }

  /** News of one cut comes channel by channel, so a shell may open on a connection that is dead. Nothing has run in it. */
  async #startForPool(shellName: string, program: string, firstRequest: string): Promise<EngineShell> {
    const start = async (): Promise<EngineShell> => (await this.#start(shellName, program, firstRequest)).shell;
    const lossesBefore = this.#losses;
    try {
      const shell = await start();
      if (this.#losses === lossesBefore) return shell;
      retire(shell);
    } catch (error) {
      if (!wasCut(error)) throw error;
    }
    return start();
  }

  async #start(
    shellName: string,
    program: string,
    firstRequest: string,
  ): Promise<{ shell: EngineShell; reply: Reply }> {
    const attempt = new AbortController();
    const cancel = onAbort(this.#closing.signal, () => attempt.abort());
    const opening = this.#openBare(shellName, attempt.signal).then(async (shell) => {
      const settings = await untilAborted(this.#settings, attempt.signal);
      return { shell, reply: await boot(shell, `${program}\n${settings}`, firstRequest, attempt.signal) };
    });
    const inTime = await settledWithin(opening, this.#connectTimeoutMs);
    cancel();
    if (inTime) return opening;
    attempt.abort();
    const message = `The target did not answer within ${this.#connectTimeoutMs} ms. Check it, or raise connectTimeoutMs.`;
    throw new RemoteExecutionError("connect_failed", message, { reason: "timeout" });
  }

  async #openBare(shellName: string, abortSignal: AbortSignal): Promise<EngineShell> {
    let shell: EngineShell;
    try {
      shell = new EngineShell(await this.#target.transport.open([shellName], { abortSignal }), (loss) =>
        this.#explain(loss, shell.identity !== undefined),
      );
    } catch (cause) {
      const message = `Could not open a channel to the target: ${printable(messageOf(cause))}`;
      const error = cause instanceof EnvError ? cause : new RemoteExecutionError("connect_failed", message, { cause });
      throw (abortSignal.aborted ? undefined : await this.#diagnose()) ?? error;
    }
    const cancel = onAbort(this.#closing.signal, () => shell.close(this.#closing.signal.reason as EnvError));
    const { keepAliveMs } = this.#target;
    const nudging = keepAliveMs && setInterval(() => shell.nudge(), Math.min(keepAliveMs, MAX_TIMER_MS)).unref();
    void shell.ended.then((loss) => {
      cancel();
      clearInterval(nudging);
      if (!(loss && shell.busy)) return;
      // What took one shell has often taken the others too, and the next call must not be the one to find out.
      this.#losses++;
      this.dropIdle();
      this.onLoss();
    });
    return shell;
  }

  async #explain({ cause, exitCode }: Loss, hasBegun: boolean): Promise<EnvError> {
    if (cause instanceof EnvError && cause.code === "environment_lost") return lostWith(cause);
    const diagnosis = await this.#diagnose();
    if (diagnosis && diagnosis.code !== "connect_failed") return lostWith(diagnosis);
    if (diagnosis && !hasBegun && exitCode === undefined) return diagnosis;
    if (cause instanceof EnvError && cause.code === "transport_lost") return lostWith(cause);
    const detail = cause === undefined ? "" : ` (${printable(messageOf(cause))})`;
    const message = `The connection to the target was lost${detail}. The next call reconnects.`;
    return new RemoteExecutionError("transport_lost", message, { cause, mayHaveRun: true });
  }

  async #diagnose(): Promise<EnvError | undefined> {
    if (!this.#target.diagnose || this.#closing.signal.aborted) return undefined;
    const diagnosis = (async () => this.#target.diagnose?.())().catch(() => undefined);
    return (await settledWithin(diagnosis, DIAGNOSIS_LIMIT_MS)) ? diagnosis : undefined;
  }
}

function lostWith({ code, message, reason, retryable, cause }: EnvError): RemoteExecutionError {
  return new RemoteExecutionError(code, message, { reason, retryable, cause, mayHaveRun: true });
}

function separateSandboxes(): RemoteExecutionError {
  const message =
    "Two channels to the target led to two different sandboxes. Each must enter the same one: " +
    'use a program that joins a running sandbox, as "docker exec -i" does, and not one that starts a new one.';
  return new RemoteExecutionError("connect_failed", message, { reason: "unfit_channel", retryable: false });
}
