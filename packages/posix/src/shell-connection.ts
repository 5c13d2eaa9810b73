import { randomInt } from "node:crypto";
import { EnvError, RemoteExecutionError } from "@execenv/core";
import { MAX_TIMER_MS, messageOf, onAbort, printable, settledWithin, untilAborted } from "@execenv/core/adapter";
import { detailsOf, permanentFailure, quote } from "@execenv/core/internal";
import { type Dialect, dialectAssignments, parseDialect } from "./dialect.ts";
import { COMMAND_SHELL, FILE_SHELL, FIRST_SHELL, LAUNCHER } from "./programs.generated.ts";
import { boot, isConnectionCut } from "./protocol/boot.ts";
import { type BootScript, type ChannelLoss, EngineShell } from "./protocol/engine-shell.ts";
import { discardShell, type Reply, request } from "./protocol/request.ts";
import { call } from "./protocol/shell-call.ts";
import { ShellPool } from "./protocol/shell-pool.ts";
import type { Provisioned } from "./transport.ts";

const MAX_FILE_CALLS = 8;
const MAX_COMMANDS = 64;
/** How many of a target's limited processes to reserve for each running command. The engine itself uses six. */
const PROCESSES_PER_COMMAND = 16;
const DIAGNOSIS_TIMEOUT_MS = 5000;
/** The range of `$_shell_limit` (shell/target/dialect.sh). It lies below the limits of commands, even of nested envs. */
const SHELL_LIMIT_RANGE = [2 ** 16, 2 ** 26] as const;
/** The range of `$_env_limit`. The probe adds 1 to it, and mksh's arithmetic is signed and has 32 bits. */
const ENV_LIMIT_RANGE = [2 ** 30, 2 ** 31 - 1] as const;
const SET_LAUNCHER = `_launcher=${quote(LAUNCHER)}`;

const FILE_SHELL_SCRIPT: BootScript = {
  program: FILE_SHELL,
  firstRequest: 'mark_shell "$_shell_limit$_fallback_limit"',
  mainLoop: "serve_requests",
};

const COMMAND_SHELL_SCRIPT: BootScript = {
  program: `${COMMAND_SHELL}\n${SET_LAUNCHER}`,
  firstRequest: "prepare_command_shell",
  mainLoop: "serve_commands",
};

interface ConnectOptions {
  shell: string | undefined;
  isolated: boolean | undefined;
  tempName: string;
  isResumed: boolean;
}

/** All of an env's shells on its target: a pool for file operations and kills, and a pool for commands. */
export class ShellConnection {
  readonly fileShells: ShellPool = new ShellPool(
    () => this.#startForPool("sh", FILE_SHELL_SCRIPT),
    MAX_FILE_CALLS,
    () => this.#isConnected(),
  );
  readonly commandShells: ShellPool;
  readonly target: Provisioned;
  readonly connectTimeoutMs: number;
  /** Called when a shell is lost in the middle of a request. */
  onLoss: () => void = () => {};
  readonly #closing: AbortController = new AbortController();
  /** Shell code that sets the probe's results. Every shell but the first waits for it before it boots. */
  readonly #dialectCode: Promise<string>;
  #resolveDialectCode: (code: string) => void = () => {};
  #groupShell: string = "sh";
  #lossCount: number = 0;

  constructor(target: Provisioned, connectTimeoutMs: number) {
    this.commandShells = new ShellPool(
      () => this.#startForPool(this.#groupShell, COMMAND_SHELL_SCRIPT),
      Math.min(MAX_COMMANDS, Math.ceil((target.maxProcesses ?? Number.POSITIVE_INFINITY) / PROCESSES_PER_COMMAND)),
      () => this.#isConnected(),
    );
    this.target = target;
    this.connectTimeoutMs = connectTimeoutMs;
    this.#dialectCode = new Promise((resolve) => (this.#resolveDialectCode = resolve));
  }

  /** Probes the target, and starts one shell of each kind. Once `onProbed` is called, the temporary folder may exist. */
  async connect(options: ConnectOptions, abortSignal: AbortSignal, onProbed: () => void): Promise<Dialect> {
    const { shell, isolated, tempName, isResumed } = options;
    const first = await this.#openChannel("sh", abortSignal);
    const firstRequest = `${FILE_SHELL_SCRIPT.firstRequest}; print_namespace`;
    const second = this.#start("sh", { ...FILE_SHELL_SCRIPT, firstRequest });
    void this.fileShells.grow(second.then(({ shell }) => shell));
    const limits = [randomInt(...SHELL_LIMIT_RANGE), randomInt(...ENV_LIMIT_RANGE)];
    const probeScript: BootScript = {
      program: `${FIRST_SHELL}\n${SET_LAUNCHER}`,
      firstRequest: `${call("probe", tempName, isResumed, shell, ...limits)} && prepare_command_shell`,
      mainLoop: "serve_commands",
    };
    const probed = await boot(first, probeScript, abortSignal);
    this.#resolveDialectCode(dialectAssignments(probed.stdout));
    onProbed();
    const dialect = parseDialect(probed.stdout, shell);
    this.#groupShell = dialect.groupShell;
    if (dialect.groupShell === "sh") this.commandShells.add(first);
    else discardShell(first);
    // The channels of a sandbox's adapter all lead to that sandbox, so there is no need to wait for the check below.
    if (isolated) return dialect;
    const { reply } = await untilAborted(second, abortSignal);
    if (reply.stdout.toString().trim() !== dialect.namespace) throw separateSandboxes();
    return dialect;
  }

  /** Runs a short request on a file shell, ahead of all queued calls. If a shell is idle, it is sent synchronously. */
  async urgentRequest(code: string, onSent?: (shell: EngineShell) => void): Promise<Reply> {
    const shell = this.fileShells.takeIdle() ?? (await this.fileShells.acquire("urgent"));
    onSent?.(shell);
    try {
      return await request(shell, code);
    } finally {
      this.fileShells.release(shell);
    }
  }

  /**
   * Fails a request that takes too long. A network connection can die silently while new ones still work, so a timeout
   * also closes the request's shell and the idle ones, and opens a new shell.
   */
  async withTimeout<T>(timeoutMs: number, send: (onSent: (shell: EngineShell) => void) => Promise<T>): Promise<T> {
    let usedShell: EngineShell | undefined;
    const reply = send((shell) => (usedShell = shell));
    if (await settledWithin(reply, timeoutMs)) return reply;
    this.target.transport.doubt?.();
    if (usedShell) discardShell(usedShell);
    this.closeIdleShells();
    this.fileShells.openAnother();
    throw new RemoteExecutionError("transport_lost", `Timed out: the target did not answer within ${timeoutMs} ms.`);
  }

  /**
   * Kills a busy file shell and the tools that it is running, which would survive the closing of its channel. Returns
   * false if the kill could not be sent.
   */
  async killFileShell(shell: EngineShell): Promise<boolean> {
    try {
      if (shell.usable) await this.urgentRequest(call("signal_processes", "KILL", "", "", "", shell.identity));
      return true;
    } catch {
      return false;
    } finally {
      discardShell(shell);
    }
  }

  closeIdleShells(): void {
    for (const pool of [this.fileShells, this.commandShells]) pool.closeIdle();
  }

  close(): void {
    const error = new RemoteExecutionError("destroyed", "The env has been destroyed. Create a new one.");
    this.fileShells.close(error);
    this.commandShells.close(error);
    this.#closing.abort(error);
  }

  #isConnected(): boolean {
    return this.fileShells.hasUnpausedShell || this.commandShells.hasUnpausedShell;
  }

  /**
   * The channels of a broken network connection fail one by one, so a new shell may open on a connection that is already
   * dead. It has run nothing yet, so it is safe to try once more.
   */
  async #startForPool(shellName: string, script: BootScript): Promise<EngineShell> {
    const lossesBefore = this.#lossCount;
    try {
      const { shell } = await this.#start(shellName, script);
      if (this.#lossCount === lossesBefore) return shell;
      discardShell(shell);
    } catch (error) {
      if (!isConnectionCut(error)) throw error;
    }
    return (await this.#start(shellName, script)).shell;
  }

  async #start(shellName: string, script: BootScript): Promise<{ shell: EngineShell; reply: Reply }> {
    const attempt = new AbortController();
    const cancel = onAbort(this.#closing.signal, () => attempt.abort());
    const opening = this.#openChannel(shellName, attempt.signal).then(async (shell) => {
      const program = `${script.program}\n${await untilAborted(this.#dialectCode, attempt.signal)}`;
      return { shell, reply: await boot(shell, { ...script, program }, attempt.signal) };
    });
    const inTime = await settledWithin(opening, this.connectTimeoutMs);
    cancel();
    if (inTime) return opening;
    attempt.abort();
    const message = `Timed out: the target did not answer within ${this.connectTimeoutMs} ms. Check it, or raise connectTimeoutMs.`;
    throw new RemoteExecutionError("connect_failed", message, { reason: "timeout" });
  }

  /** Starts a shell on the target that has not been sent its program yet. */
  async #openChannel(shellName: string, abortSignal: AbortSignal): Promise<EngineShell> {
    let shell: EngineShell;
    try {
      shell = new EngineShell(await this.target.transport.open([shellName], { abortSignal }), (loss) =>
        this.#errorFor(loss, shell.identity !== undefined),
      );
    } catch (cause) {
      const message = `Could not open a channel to the target: ${printable(messageOf(cause))}`;
      const error = cause instanceof EnvError ? cause : new RemoteExecutionError("connect_failed", message, { cause });
      throw (abortSignal.aborted ? undefined : await this.#diagnose()) ?? error;
    }
    const cancel = onAbort(this.#closing.signal, () => shell.close(this.#closing.signal.reason as EnvError));
    const { keepAliveMs } = this.target;
    const timer = keepAliveMs && setInterval(() => shell.sendKeepAlive(), Math.min(keepAliveMs, MAX_TIMER_MS)).unref();
    void shell.ended.then((loss) => {
      cancel();
      clearInterval(timer);
      if (!(loss && shell.busy)) return;
      // The cause has probably killed the idle shells too. Close them now, so that the next call does not fail on one.
      this.#lossCount++;
      this.closeIdleShells();
      this.onLoss();
    });
    return shell;
  }

  /** The error for a lost channel. The adapter's diagnosis tells a sandbox that is gone from a broken connection. */
  async #errorFor({ cause, exitCode }: ChannelLoss, hasBooted: boolean): Promise<EnvError> {
    if (cause instanceof EnvError && cause.code === "environment_lost") return withMayHaveRun(cause);
    const diagnosis = await this.#diagnose();
    if (diagnosis && diagnosis.code !== "connect_failed") return withMayHaveRun(diagnosis);
    if (diagnosis && !hasBooted && exitCode === undefined) return diagnosis;
    if (cause instanceof EnvError && cause.code === "transport_lost") return withMayHaveRun(cause);
    const detail = cause === undefined ? "" : ` (${printable(messageOf(cause))})`;
    const message = `The connection to the target was lost${detail}. The next call reconnects.`;
    return new RemoteExecutionError("transport_lost", message, { cause, mayHaveRun: true });
  }

  async #diagnose(): Promise<EnvError | undefined> {
    if (!this.target.diagnose || this.#closing.signal.aborted) return undefined;
    const diagnosis = (async () => this.target.diagnose?.())().catch(() => undefined);
    return (await settledWithin(diagnosis, DIAGNOSIS_TIMEOUT_MS)) ? diagnosis : undefined;
  }
}

function withMayHaveRun(error: EnvError): RemoteExecutionError {
  return new RemoteExecutionError(error.code, error.message, { ...detailsOf(error), mayHaveRun: true });
}

function separateSandboxes(): RemoteExecutionError {
  const message =
    "Two channels to the target led to two different sandboxes. Each must enter the same one: " +
    'use a program that joins a running sandbox, as "docker exec -i" does, and not one that starts a new one.';
  return permanentFailure("unfit_channel", message);
}
