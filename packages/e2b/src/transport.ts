import { randomBytes } from "node:crypto";
import { abortedError, failure, settledWithin, untilAborted } from "@execenv/core/adapter";
import type { Channel, ChannelOptions, Transport } from "@execenv/posix";
import { CREATOR_TAG } from "./cloud/claims.ts";
import { ProcessChannel } from "./envd/channel.ts";
import type { Envd } from "./envd/envd.ts";
import { OrphanReaper } from "./envd/orphan-reaper.ts";
import { describe, requestFailure } from "./errors.ts";

const START_GRACE_MS = 1000;
const KILL_TIMEOUT_MS = 3000;

/** Opens each channel as a process of envd, E2B's daemon inside the sandbox. */
export class SandboxTransport implements Transport {
  readonly #envd: Envd;
  readonly #keepAliveSeconds: number;
  readonly #orphans: OrphanReaper;
  readonly #channels: Set<ProcessChannel> = new Set();
  readonly #tagPrefix: string;
  #hasOpened: boolean = false;

  constructor(envd: Envd, keepAliveSeconds: number, isRunning: () => Promise<boolean>, isCreator: boolean) {
    this.#tagPrefix = isCreator ? CREATOR_TAG : "execenv-";
    this.#envd = envd;
    this.#keepAliveSeconds = keepAliveSeconds;
    this.#orphans = new OrphanReaper(envd, isRunning);
  }

  async open(argv: readonly string[], { pty, abortSignal }: ChannelOptions = {}): Promise<Channel> {
    const tag = this.#tagPrefix + randomBytes(8).toString("hex");
    // The first shell starts in the template's folder, to report it. Later shells start in /, since envd refuses to
    // start a process in a folder that a command has removed.
    const cwd = this.#hasOpened ? "/" : undefined;
    const channel = new ProcessChannel(this.#envd, { argv, tag, cwd, pty, keepAliveSeconds: this.#keepAliveSeconds });
    this.#channels.add(channel);
    void channel.closed.then((processEnded) => {
      this.#channels.delete(channel);
      if (!processEnded) this.#orphans.add(tag);
    });
    try {
      await untilAborted(channel.started, abortSignal);
    } catch (error) {
      // Let the start request finish before closing, or its process could start after the orphan sweep.
      void channel.started.catch(() => {}).then(() => channel.close());
      throw abortSignal?.aborted ? abortedError(abortSignal) : requestFailure("start a shell", this.#envd.url, error);
    }
    this.#hasOpened = true;
    // The connection works, so retry any clean-up that failed while it was down.
    this.#orphans.sweepIn(0);
    return channel;
  }

  /** Commands can `sudo` in every template. This runs `kill`, since envd signals only its own children. */
  async signalAsRoot(signal: string, pids: readonly number[]): Promise<void> {
    const argv = ["sh", "-c", 'kill "$@"', "execenv", `-${signal}`, ...pids.map(String)];
    const keepAliveSeconds = this.#keepAliveSeconds;
    const startRequest = { argv, tag: "execenv-kill", cwd: "/", user: "root", keepAliveSeconds };
    try {
      for await (const _event of this.#envd.start(startRequest, AbortSignal.timeout(KILL_TIMEOUT_MS)));
    } catch (error) {
      throw failure("transport_lost", `Could not signal root's processes in the E2B sandbox (${describe(error)}).`);
    }
  }

  /** Kills every process that this transport started. It is used when the sandbox outlives the env. */
  async endProcesses(): Promise<void> {
    const channels = [...this.#channels];
    await settledWithin(Promise.allSettled(channels.map(({ started }) => started)), START_GRACE_MS);
    for (const channel of channels) channel.close();
    await Promise.all(channels.map(({ closed }) => closed));
    const sweep = this.#orphans.sweep();
    const inTime = await settledWithin(sweep, KILL_TIMEOUT_MS);
    const problem = inTime ? await sweep.catch(describe) : "no answer";
    if (problem) throw new Error(`The env's shells may still run in the sandbox (${problem}).`);
  }

  close(): void {
    this.#orphans.stop();
    for (const channel of this.#channels) channel.close();
    this.#envd.close();
  }
}
