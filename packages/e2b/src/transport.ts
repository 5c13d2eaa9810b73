import { randomBytes } from "node:crypto";
import { abortedError, failure, settledWithin, untilAborted } from "@execenv/core/adapter";
import type { Channel, ChannelOptions, Transport } from "@execenv/posix";
import { ProcessChannel } from "./envd/channel.ts";
import type { Envd } from "./envd/envd.ts";
import { Leftovers } from "./envd/leftovers.ts";
import { describe, requestFailure } from "./errors.ts";

/** Starts the tag of each process of the env that has created the sandbox. */
export const CREATOR_TAG: string = "execenv-creator-";

const START_GRACE_MS = 1000;
const ENDING_LIMIT_MS = 3000;

/** Channels into one sandbox, each a process of its envd. */
export class SandboxTransport implements Transport {
  readonly #envd: Envd;
  readonly #keepAliveSeconds: number;
  readonly #leftovers: Leftovers;
  readonly #channels: Set<ProcessChannel> = new Set();
  readonly #tagPrefix: string;
  #hasOpened: boolean = false;

  constructor(envd: Envd, keepAliveSeconds: number, isRunning: () => Promise<boolean>, isCreator: boolean) {
    this.#tagPrefix = isCreator ? CREATOR_TAG : "execenv-";
    this.#envd = envd;
    this.#keepAliveSeconds = keepAliveSeconds;
    this.#leftovers = new Leftovers(envd, isRunning);
  }

  async open(argv: readonly string[], { pty, abortSignal }: ChannelOptions = {}): Promise<Channel> {
    const tag = this.#tagPrefix + randomBytes(8).toString("hex");
    // The first shell reports the template's folder. envd would refuse the others once a command has removed that.
    const cwd = this.#hasOpened ? "/" : undefined;
    const channel = new ProcessChannel(this.#envd, { argv, tag, cwd, pty, keepAliveSeconds: this.#keepAliveSeconds });
    this.#channels.add(channel);
    void channel.over.then((processEnded) => {
      this.#channels.delete(channel);
      if (!processEnded) this.#leftovers.add(tag);
    });
    try {
      await untilAborted(channel.started, abortSignal);
    } catch (error) {
      // Cut off now, the request could start its process after the search for it.
      void channel.started.catch(() => {}).then(() => channel.close());
      throw abortSignal?.aborted ? abortedError(abortSignal) : requestFailure("start a shell", this.#envd.url, error);
    }
    this.#hasOpened = true;
    // The link works, perhaps for the first time since a loss.
    this.#leftovers.sweepIn(0);
    return channel;
  }

  /** Every template lets its user `sudo`. envd's own signals reach only the processes that it has started. */
  async signalAsRoot(signal: string, pids: readonly number[]): Promise<void> {
    const argv = ["sh", "-c", 'kill "$@"', "execenv", `-${signal}`, ...pids.map(String)];
    const launch = { argv, tag: "execenv-kill", cwd: "/", user: "root", keepAliveSeconds: this.#keepAliveSeconds };
    try {
      for await (const _event of this.#envd.start(launch, AbortSignal.timeout(ENDING_LIMIT_MS)));
    } catch (error) {
      throw failure("transport_lost", `Could not signal root's processes in the E2B sandbox (${describe(error)}).`);
    }
  }

  /** Ends every process that was started here, for a sandbox that lives on. */
  async endProcesses(): Promise<void> {
    const channels = [...this.#channels];
    await settledWithin(Promise.allSettled(channels.map(({ started }) => started)), START_GRACE_MS);
    for (const channel of channels) channel.close();
    await Promise.all(channels.map(({ over }) => over));
    const sweep = this.#leftovers.sweep();
    const inTime = await settledWithin(sweep, ENDING_LIMIT_MS);
    const problem = inTime ? await sweep.catch(describe) : "no answer";
    if (problem) throw new Error(`The env's shells may still run in the sandbox (${problem}).`);
  }

  close(): void {
    this.#leftovers.stop();
    for (const channel of this.#channels) channel.close();
    this.#envd.close();
  }
}
