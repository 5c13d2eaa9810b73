import { finished } from "node:stream/promises";
import { setTimeout as sleep } from "node:timers/promises";
import type { RemoteExecutionError } from "@execenv/core";
import { failure, onAbort, show } from "@execenv/core/adapter";
import { shareInFlight } from "@execenv/core/internal";
import type { Channel } from "@execenv/posix";
import { sandboxTakenOver } from "@execenv/posix/internal";
import { LAPSED_EXIT_CODE, lacksProgram } from "@execenv/posix/sandbox";
import type { ContainerInspectInfo } from "dockerode";
import type { Daemon } from "../daemon/daemon.ts";
import { hasStatus, requestFailure } from "../errors.ts";
import { createChannel } from "../exec/channel.ts";
import { ExecStartGate } from "../exec/start-gate.ts";
import { resizeExec, withTerminal } from "../exec/terminal.ts";
import { TakeoverCheck } from "./owner-markers.ts";

export const SHORT_ID_LENGTH: number = 12;
const DIAGNOSIS_TIMEOUT_MS = 4000;
/** How long the daemon may still report a dead container as running. */
const STATE_LAG_MS = 2500;
const POLL_MS = 20;
const SIGKILL_EXIT_CODE = 137;
const MAX_OUTPUT_LENGTH = 2000;

/** A running container. A restart counts as losing it, since our processes and tmpfs files are then gone. */
export class Container {
  readonly info: ContainerInspectInfo;
  readonly name: string;
  readonly execGate: ExecStartGate;
  readonly daemon: Daemon;
  #takeover: TakeoverCheck | undefined;

  constructor(daemon: Daemon, info: ContainerInspectInfo) {
    this.daemon = daemon;
    this.info = info;
    this.execGate = new ExecStartGate(daemon);
    this.name = info.Name.replace(/^\//, "");
  }

  /** Makes later calls fail once another env resumes the container. The owning env calls it before its first shell. */
  watchForTakeover(): void {
    this.#takeover = new TakeoverCheck(this.daemon);
  }

  /** Whether another env has resumed the container. False if the daemon does not answer. */
  async isTakenOver(): Promise<boolean> {
    const timeout = AbortSignal.timeout(DIAGNOSIS_TIMEOUT_MS);
    return (await this.#checkForLoss(timeout).catch(() => undefined))?.reason === "taken_over";
  }

  /** Starts a program as `user`, or else as the container's default user. */
  async exec(
    argv: readonly string[],
    user: string | undefined,
    abortSignal: AbortSignal | undefined,
    terminal: boolean = false,
  ): Promise<Channel> {
    const streams = { AttachStdin: true, AttachStdout: true, AttachStderr: true };
    const tty = terminal ? withTerminal() : { Tty: false };
    try {
      const container = this.daemon.api(abortSignal).getContainer(this.info.Id);
      const exec = await container.exec({ ...streams, ...tty, Cmd: [...argv], User: user });
      this.#takeover?.skip(exec.id);
      // Check for a restart after creating the exec. A restart discards execs, so if the check passes, this exec cannot
      // start in a restarted container.
      const loss = await this.#checkForLoss(abortSignal);
      if (loss) throw loss;
      const start = { hijack: true, _body: { Detach: false, Tty: terminal } };
      const channel = await this.execGate.start(
        exec.id,
        () => exec.start(start),
        (connection) => createChannel(connection, (initialOutput) => this.#exitCode(exec.id, initialOutput), terminal),
      );
      return terminal ? { ...channel, resize: (size) => resizeExec(this.daemon, exec.id, size) } : channel;
    } catch (thrown) {
      throw hasStatus(thrown, 409) && /paused/i.test(thrown.message)
        ? paused(this.name)
        : requestFailure(`start a shell in the container ${show(this.name)}`, thrown);
    }
  }

  /** Runs a short program to its end. If it could not start, `output` holds the daemon's error message. */
  async run(
    argv: readonly string[],
    user: string | undefined,
    abortSignal: AbortSignal,
  ): Promise<{ exitCode: number | undefined; output: string }> {
    const channel = await this.exec(argv, user, abortSignal);
    let output = "";
    const streams = [channel.stdout, channel.stderr];
    const cancel = onAbort(abortSignal, () => void channel.close());
    for (const stream of streams)
      stream.on("data", (chunk: Buffer) => (output = (output + chunk.toString()).slice(-MAX_OUTPUT_LENGTH)));
    await Promise.all(streams.map((stream) => finished(stream))).finally(cancel);
    return { exitCode: await channel.exited.catch(() => undefined), output: output.trim() };
  }

  /** Resolves to an `environment_lost` error if the container is gone. Concurrent callers share one check. */
  readonly diagnose = shareInFlight(() => this.#runDiagnosis());

  async #runDiagnosis(): Promise<RemoteExecutionError | undefined> {
    const timeout = AbortSignal.timeout(DIAGNOSIS_TIMEOUT_MS);
    let loss = await this.#checkForLoss(timeout);
    // The daemon lists a dying container as running for a while, so test it by starting a new exec.
    if (loss || (await this.#canExec(timeout))) return loss;
    for (const deadline = performance.now() + STATE_LAG_MS; !loss && performance.now() < deadline; ) {
      await sleep(POLL_MS);
      loss = await this.#checkForLoss(timeout);
    }
    return loss;
  }

  async #canExec(timeout: AbortSignal): Promise<boolean> {
    try {
      const { exitCode, output } = await this.run(["sh", "-c", ":"], undefined, timeout);
      return exitCode === 0 || lacksProgram(output);
    } catch (thrown) {
      return (thrown as RemoteExecutionError).reason === "paused";
    }
  }

  async #checkForLoss(abortSignal: AbortSignal | undefined): Promise<RemoteExecutionError | undefined> {
    const now = await inspect(this.daemon, this.info.Id, abortSignal);
    const loss = containerLoss(this.name, this.info.State.StartedAt, now);
    if (loss || !now || !(await this.#takeover?.isTakenOver(now, abortSignal))) return loss;
    return sandboxTakenOver(`container ${show(this.name)}`);
  }

  async #exitCode(execId: string, initialOutput: string): Promise<number | undefined> {
    const exec = this.daemon.api(AbortSignal.timeout(DIAGNOSIS_TIMEOUT_MS)).getExec(execId);
    const state = await exec.inspect().catch(() => undefined);
    if (!state || state.Running) return undefined;
    // The daemon reports 126 for any exec that did not start (pid 0), even at the process limit. The engine reads 126
    // as a missing shell, so report it only if the output confirms that.
    return state.Pid === 0 && !lacksProgram(initialOutput) ? undefined : (state.ExitCode ?? undefined);
  }
}

/** An `environment_lost` error. `summary` says what happened to the container, without any advice. */
export type ContainerLoss = RemoteExecutionError & { summary?: string };

/** Returns an error if `now` shows that the container has been stopped, restarted or removed since `startedAt`. */
export function containerLoss(
  name: string,
  startedAt: string,
  now: ContainerInspectInfo | undefined,
): RemoteExecutionError | undefined {
  const lost = (reason: string, what: string): ContainerLoss => {
    const summary = `The container ${show(name)} ${what}.`;
    const advice = reason === "oom" ? "Create a new env with more." : "Create a new env.";
    return Object.assign(failure("environment_lost", `${summary} ${advice}`, { reason }), { summary });
  };
  if (!now || ["removing", "dead"].includes(now.State.Status)) return lost("removed", "was removed");
  const { Running, Restarting, StartedAt, OOMKilled, ExitCode } = now.State;
  if (StartedAt !== startedAt || Restarting) return lost("stopped", "was restarted");
  if (Running) return undefined;
  // Check the exit code too: OOMKilled is also set if only a command was killed and the container survived.
  if (OOMKilled && ExitCode === SIGKILL_EXIT_CODE) return lost("oom", "ran out of memory");
  if (ExitCode === LAPSED_EXIT_CODE) return lost("expired", "has stopped, since its lease lapsed");
  return lost("stopped", `has stopped, with exit code ${ExitCode}`);
}

/** Resolves to `undefined` if there is no such container. */
export function inspect(
  daemon: Daemon,
  nameOrId: string,
  abortSignal: AbortSignal | undefined,
): Promise<ContainerInspectInfo | undefined> {
  const action = `inspect the container ${show(nameOrId)}`;
  return daemon.find(action, abortSignal, (api) => api.getContainer(nameOrId).inspect());
}

export function paused(name: string): RemoteExecutionError {
  return failure("connect_failed", `The container ${show(name)} is paused. Run: docker unpause ${name}`, {
    reason: "paused",
  });
}
