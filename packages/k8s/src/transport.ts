import { setTimeout as delay } from "node:timers/promises";
import type { RemoteExecutionError } from "@execenv/core";
import { onAbort } from "@execenv/core/adapter";
import { permanentFailure } from "@execenv/core/internal";
import type { Channel, ChannelOptions, Transport } from "@execenv/posix";
import type { Api } from "./cluster/api.ts";
import { statusCodeOf } from "./cluster/refusal.ts";
import { type ExecChannel, NOT_FOUND } from "./exec/channel.ts";
import { openExec } from "./exec/open-exec.ts";
import { describePod, readPod, type Target } from "./pod/address.ts";
import { lossOf } from "./pod/loss.ts";

/** Just within what the engine gives a diagnosis. */
const STATUS_LAG_MS = 4500;
const POLL_MS = 150;
const MIN_PATIENCE_MS = 1000;
const BEATS_BETWEEN_LOOKS = 4;

/** Channels to one run of one container, never to another that has taken its name. */
export class PodTransport implements Transport {
  readonly #api: Api;
  readonly #target: Target;
  readonly #keepAliveMs: number;
  readonly #closing: AbortController = new AbortController();
  readonly #lookout: NodeJS.Timeout;
  readonly #channels: Set<ExecChannel> = new Set();
  #lastStall: number = 0;
  #loss: RemoteExecutionError | undefined;
  #diagnosis: Promise<RemoteExecutionError | undefined> | undefined;

  constructor(api: Api, target: Target, keepAliveMs: number) {
    this.#api = api;
    this.#target = target;
    this.#keepAliveMs = keepAliveMs;
    // With v5 the API server answers pings itself, so the channels to a node that has vanished seem sound.
    const lookOut = async (): Promise<void> => {
      if (await this.#look({ limitMs: this.#patienceMs }).catch(() => undefined)) this.close();
    };
    this.#lookout = setInterval(() => void lookOut(), BEATS_BETWEEN_LOOKS * keepAliveMs).unref();
  }

  async open(argv: readonly string[], { pty, abortSignal }: ChannelOptions = {}): Promise<Channel> {
    if (this.#loss) throw this.#loss;
    const channel = await this.#exec(argv, abortSignal, pty !== undefined);
    try {
      // An exec goes by name. This look overlaps with the program's start, and nothing has been sent to it yet.
      const loss = await this.#look({ abortSignal });
      if (loss) throw loss;
      return channel;
    } catch (error) {
      channel.close();
      throw error;
    }
  }

  doubt(): void {
    for (const channel of this.#channels) channel.question(this.#closing.signal);
  }

  /** All channels end together, and share one answer. */
  diagnose(): Promise<RemoteExecutionError | undefined> {
    this.#diagnosis ??= this.#investigate()
      .catch(() => this.#loss)
      .finally(() => (this.#diagnosis = undefined));
    return this.#diagnosis;
  }

  close(): void {
    clearInterval(this.#lookout);
    this.#closing.abort();
  }

  async #investigate(): Promise<RemoteExecutionError | undefined> {
    const deadline = performance.now() + STATUS_LAG_MS;
    const abortSignal = this.#closing.signal;
    const look = (): Promise<RemoteExecutionError | undefined> =>
      this.#look({ abortSignal, limitMs: this.#patienceMs });
    if (await look()) return this.#loss;
    const outcome = await this.#tryExec();
    // A pod's status says "running" for a second or so after its container has ended, but no exec starts in it.
    while (!(await look()) && outcome === "refused" && performance.now() < deadline)
      await delay(POLL_MS, undefined, { signal: abortSignal });
    return this.#loss ?? (outcome === "no shell" ? noShell(this.#target) : undefined);
  }

  /** It sends no input. The node resets the connection of an exec that fails with input unread, which can lose its status. */
  async #tryExec(): Promise<"refused" | "no shell" | undefined> {
    const limit = AbortSignal.timeout(STATUS_LAG_MS);
    let probe: ExecChannel;
    try {
      probe = await this.#exec(["sh", "-c", "echo"], limit);
    } catch (error) {
      const statusCode = statusCodeOf(error) ?? 0;
      return statusCode === 404 || statusCode >= 500 ? "refused" : undefined;
    }
    const cancel = onAbort(limit, () => probe.close());
    const exitCode = await probe.exited.catch(() => undefined).finally(cancel);
    if (exitCode === NOT_FOUND) return "no shell";
    return exitCode === 0 ? undefined : "refused";
  }

  async #exec(
    argv: readonly string[],
    abortSignal: AbortSignal | undefined,
    terminal: boolean = false,
  ): Promise<ExecChannel> {
    const heartbeat = {
      intervalMs: this.#keepAliveMs,
      // What has stranded one connection has most likely stranded all that were open, though a new one works.
      othersWork: async (since: number) => this.#lastStall < since && this.#isReachable(),
      noteStall: () => void (this.#lastStall = performance.now()),
    };
    const channel = await openExec(this.#api, this.#target, argv, heartbeat, abortSignal, terminal);
    const cancel = onAbort(this.#closing.signal, () => channel.close());
    const forget = (): unknown => [cancel(), this.#channels.delete(channel)];
    this.#channels.add(channel);
    channel.exited.then(forget, forget);
    return channel;
  }

  #isReachable(): Promise<boolean> {
    return this.#look({ limitMs: this.#patienceMs }).then(
      () => true,
      (error: unknown) => statusCodeOf(error) !== undefined,
    );
  }

  /** The first cause is kept: an evicted pod is soon just a missing one. */
  async #look(limits: Parameters<typeof readPod>[2]): Promise<RemoteExecutionError | undefined> {
    if (this.#loss) return this.#loss;
    const pod = await readPod(this.#api, this.#target, limits);
    this.#loss ??= lossOf(pod, this.#target);
    return this.#loss;
  }

  get #patienceMs(): number {
    return Math.min(Math.max(this.#keepAliveMs, MIN_PATIENCE_MS), STATUS_LAG_MS);
  }
}

function noShell(target: Target): RemoteExecutionError {
  return permanentFailure(
    "no_shell",
    `Could not start "sh" in ${describePod(target)}. It needs a POSIX shell on its PATH.`,
  );
}
