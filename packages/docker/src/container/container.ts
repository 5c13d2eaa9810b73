import { setTimeout as sleep } from "node:timers/promises";
import type { RemoteExecutionError } from "@execenv/core";
import { failure, show } from "@execenv/core/adapter";
import type { Channel } from "@execenv/posix";
import { sandboxTakenOver } from "@execenv/posix/internal";
import { LAPSED_EXIT_CODE, lacksProgram } from "@execenv/posix/sandbox";
import type { ContainerInspectInfo } from "dockerode";
import type { Daemon } from "../daemon/daemon.ts";
import { explain, hasStatus } from "../errors.ts";
import { toChannel } from "../exec/channel.ts";
import { runToEnd } from "../exec/run.ts";
import { ExecStarts } from "../exec/starts.ts";
import { resizeExec, withTerminal } from "../exec/terminal.ts";
import { TakeoverCheck } from "./takeover.ts";

export const SHORT_ID_LENGTH: number = 12;
/** For the requests that no abort may cut short. */
export const REQUEST_LIMIT_MS: number = 120_000;
const DIAGNOSIS_LIMIT_MS = 4000;
/** How long the daemon may take to notice that a container has died. */
const NOTICE_MS = 2500;
const POLL_MS = 20;
const KILLED = 137;

/** One run of one container. After a restart it has the same id and files, but none of our processes or tmpfs content. */
export class Container {
  readonly info: ContainerInspectInfo;
  readonly name: string;
  readonly starts: ExecStarts;
  readonly #daemon: Daemon;
  #diagnosis: Promise<RemoteExecutionError | undefined> | undefined;
  #takeover: TakeoverCheck | undefined;

  constructor(daemon: Daemon, info: ContainerInspectInfo) {
    this.#daemon = daemon;
    this.info = info;
    this.starts = new ExecStarts(daemon);
    this.name = info.Name.replace(/^\//, "");
  }

  /** For its owner, before the first shell: from then on, the container is lost once another env resumes it. */
  watchForTakeover(): void {
    this.#takeover = new TakeoverCheck(this.#daemon);
  }

  /** False if the daemon does not say. */
  async isTakenOver(): Promise<boolean> {
    const limit = AbortSignal.timeout(DIAGNOSIS_LIMIT_MS);
    return (await this.#loss(limit).catch(() => undefined))?.reason === "taken_over";
  }

  /** Starts a program, as `user` or else as the container's own. */
  async exec(
    argv: readonly string[],
    user: string | undefined,
    abortSignal: AbortSignal | undefined,
    { terminal = false }: { terminal?: boolean } = {},
  ): Promise<Channel> {
    const streams = {
      AttachStdin: true,
      AttachStdout: true,
      AttachStderr: true,
      ...(terminal ? withTerminal() : { Tty: false }),
    };
    try {
      const container = this.#daemon.api(abortSignal).getContainer(this.info.Id);
      const exec = await container.exec({ ...streams, Cmd: [...argv], User: user });
      this.#takeover?.skip(exec.id);
      // In this order: an exec does not outlive its run, so one that was made before the check is of the right run.
      const loss = await this.#loss(abortSignal);
      if (loss) throw loss;
      const start = { hijack: true, _body: { Detach: false, Tty: terminal } };
      const channel = await this.starts.start(
        exec.id,
        () => exec.start(start),
        (connection) => toChannel(connection, (firstWords) => this.#exitCode(exec.id, firstWords), terminal),
      );
      return terminal ? { ...channel, resize: (size) => resizeExec(this.#daemon, exec.id, size) } : channel;
    } catch (thrown) {
      throw hasStatus(thrown, 409) && /paused/i.test(thrown.message)
        ? paused(this.name)
        : explain(`start a shell in the container ${show(this.name)}`, thrown);
    }
  }

  /** Gives `environment_lost` if this run is over. Those who ask at once share one answer. */
  diagnose(): Promise<RemoteExecutionError | undefined> {
    this.#diagnosis ??= this.#examine().finally(() => (this.#diagnosis = undefined));
    return this.#diagnosis;
  }

  async #examine(): Promise<RemoteExecutionError | undefined> {
    const limit = AbortSignal.timeout(DIAGNOSIS_LIMIT_MS);
    let loss = await this.#loss(limit);
    // The execs of a dying container end while the daemon still lists it as running. Only a new one tells the truth.
    if (loss || (await this.#isAlive(limit))) return loss;
    for (const deadline = performance.now() + NOTICE_MS; !loss && performance.now() < deadline; ) {
      await sleep(POLL_MS);
      loss = await this.#loss(limit);
    }
    return loss;
  }

  async #isAlive(limit: AbortSignal): Promise<boolean> {
    try {
      const { exitCode, output } = await runToEnd(await this.exec(["sh", "-c", ":"], undefined, limit), limit);
      return exitCode === 0 || lacksProgram(output);
    } catch (thrown) {
      return (thrown as RemoteExecutionError).reason === "paused";
    }
  }

  async #loss(abortSignal: AbortSignal | undefined): Promise<RemoteExecutionError | undefined> {
    const now = await inspect(this.#daemon, this.info.Id, abortSignal);
    const loss = lossOf(this.name, this.info.State.StartedAt, now);
    if (loss || !now || !(await this.#takeover?.isTakenOver(now, abortSignal))) return loss;
    return sandboxTakenOver(`container ${show(this.name)}`);
  }

  async #exitCode(execId: string, firstWords: string): Promise<number | undefined> {
    const exec = this.#daemon.api(AbortSignal.timeout(DIAGNOSIS_LIMIT_MS)).getExec(execId);
    const state = await exec.inspect().catch(() => undefined);
    if (!state || state.Running) return undefined;
    // Any failure to start gets 126, also one at the limit of processes, which must not pass for a missing shell.
    return state.Pid === 0 && !lacksProgram(firstWords) ? undefined : (state.ExitCode ?? undefined);
  }
}

/** The error for the run that began at `startedAt`, if the container as it is `now` shows that to be over. */
export function lossOf(
  name: string,
  startedAt: string,
  now: ContainerInspectInfo | undefined,
): RemoteExecutionError | undefined {
  const lost = (reason: string, what: string): RemoteExecutionError =>
    failure("environment_lost", `The container ${show(name)} ${what}`, { reason });
  if (!now || ["removing", "dead"].includes(now.State.Status)) return lost("removed", "was removed. Create a new env.");
  const { Running, Restarting, StartedAt, OOMKilled, ExitCode } = now.State;
  if (StartedAt !== startedAt || Restarting) return lost("stopped", "was restarted. Create a new env.");
  if (Running) return undefined;
  // The flag also stays on after a command was killed for memory and the container lived.
  if (OOMKilled && ExitCode === KILLED) return lost("oom", "ran out of memory. Create a new env with more.");
  if (ExitCode === LAPSED_EXIT_CODE) return lost("expired", "has stopped, since its lease lapsed. Create a new env.");
  return lost("stopped", `has stopped, with exit code ${ExitCode}. Create a new env.`);
}

/** `undefined` if there is no such container. */
export async function inspect(
  daemon: Daemon,
  nameOrId: string,
  abortSignal: AbortSignal | undefined,
): Promise<ContainerInspectInfo | undefined> {
  try {
    return await daemon.api(abortSignal).getContainer(nameOrId).inspect();
  } catch (thrown) {
    if (hasStatus(thrown, 404)) return undefined;
    throw explain(`inspect the container ${show(nameOrId)}`, thrown);
  }
}

export function paused(name: string): RemoteExecutionError {
  return failure("connect_failed", `The container ${show(name)} is paused. Run: docker unpause ${name}`, {
    reason: "paused",
  });
}
