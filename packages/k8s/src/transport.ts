import { setTimeout as delay } from "node:timers/promises";
import type { RemoteExecutionError } from "@execenv/core";
import { onAbort } from "@execenv/core/adapter";
import { permanentFailure, shareInFlight } from "@execenv/core/internal";
import type { Channel, ChannelOptions, Transport } from "@execenv/posix";
import type { Api } from "./cluster/api.ts";
import { statusCodeOf } from "./cluster/error-response.ts";
import { COMMAND_NOT_FOUND, type ExecChannel } from "./exec/channel.ts";
import { openExec } from "./exec/open-exec.ts";
import { describePod, readPod, type Target } from "./pod/address.ts";
import { podLoss } from "./pod/loss.ts";

/** How long to wait for the pod's status to show a dead container. Just under the engine's timeout for `diagnose`. */
const STATUS_LAG_MS = 4500;
const POLL_MS = 150;
const MIN_CHECK_TIMEOUT_MS = 1000;
const HEARTBEATS_PER_POD_CHECK = 4;

/** Opens each channel as an exec in one container. It never uses a restarted container or a recreated pod. */
export class PodTransport implements Transport {
  readonly #api: Api;
  readonly #target: Target;
  readonly #keepAliveMs: number;
  readonly #closing: AbortController = new AbortController();
  readonly #podCheckTimer: NodeJS.Timeout;
  readonly #channels: Set<ExecChannel> = new Set();
  #lastStall: number = 0;
  #loss: RemoteExecutionError | undefined;

  constructor(api: Api, target: Target, keepAliveMs: number) {
    this.#api = api;
    this.#target = target;
    this.#keepAliveMs = keepAliveMs;
    // Poll the pod. With protocol v5 the API server answers pings itself, so they do not reveal a dead node.
    const closeIfLost = async (): Promise<void> => {
      if (await this.#checkForLoss({ timeoutMs: this.#checkTimeoutMs }).catch(() => undefined)) this.close();
    };
    this.#podCheckTimer = setInterval(() => void closeIfLost(), HEARTBEATS_PER_POD_CHECK * keepAliveMs).unref();
  }

  async open(argv: readonly string[], { pty, abortSignal }: ChannelOptions = {}): Promise<Channel> {
    if (this.#loss) throw this.#loss;
    const channel = await this.#exec(argv, abortSignal, pty !== undefined);
    try {
      // An exec addresses the pod by name, so check that it is still the same pod before any input is sent to it.
      const loss = await this.#checkForLoss({ abortSignal });
      if (loss) throw loss;
      return channel;
    } catch (error) {
      channel.close();
      throw error;
    }
  }

  doubt(): void {
    for (const channel of this.#channels) channel.probe(this.#closing.signal);
  }

  /** Finds out why a channel was lost. Channels usually fail together, so concurrent callers share one check. */
  readonly diagnose = shareInFlight(() => this.#runDiagnosis().catch(() => this.#loss));

  close(): void {
    clearInterval(this.#podCheckTimer);
    this.#closing.abort();
  }

  async #runDiagnosis(): Promise<RemoteExecutionError | undefined> {
    const deadline = performance.now() + STATUS_LAG_MS;
    const abortSignal = this.#closing.signal;
    const checkForLoss = (): Promise<RemoteExecutionError | undefined> =>
      this.#checkForLoss({ abortSignal, timeoutMs: this.#checkTimeoutMs });
    if (await checkForLoss()) return this.#loss;
    const outcome = await this.#tryExec();
    // The status says "running" for about a second after the container has exited, so poll it after a failed exec.
    while (!(await checkForLoss()) && outcome === "refused" && performance.now() < deadline)
      await delay(POLL_MS, undefined, { signal: abortSignal });
    return this.#loss ?? (outcome === "no shell" ? noShell(this.#target) : undefined);
  }

  /** Tests whether a shell starts. It sends no input, since unread input causes a reset that loses the status. */
  async #tryExec(): Promise<"refused" | "no shell" | undefined> {
    const timeout = AbortSignal.timeout(STATUS_LAG_MS);
    let probe: ExecChannel;
    try {
      probe = await this.#exec(["sh", "-c", "echo"], timeout);
    } catch (error) {
      const statusCode = statusCodeOf(error) ?? 0;
      return statusCode === 404 || statusCode >= 500 ? "refused" : undefined;
    }
    const cancel = onAbort(timeout, () => probe.close());
    const exitCode = await probe.exited.catch(() => undefined).finally(cancel);
    if (exitCode === COMMAND_NOT_FOUND) return "no shell";
    return exitCode === 0 ? undefined : "refused";
  }

  async #exec(argv: readonly string[], abortSignal?: AbortSignal, terminal: boolean = false): Promise<ExecChannel> {
    const heartbeat = {
      intervalMs: this.#keepAliveMs,
      // If one connection has stalled, assume that all the older ones have too, even if a new connection works.
      otherConnectionsWork: async (since: number) => this.#lastStall < since && this.#isReachable(),
      reportStall: () => void (this.#lastStall = performance.now()),
    };
    const channel = await openExec(this.#api, this.#target, argv, heartbeat, abortSignal, terminal);
    const cancel = onAbort(this.#closing.signal, () => channel.close());
    const forget = (): unknown => [cancel(), this.#channels.delete(channel)];
    this.#channels.add(channel);
    channel.exited.then(forget, forget);
    return channel;
  }

  #isReachable(): Promise<boolean> {
    return this.#checkForLoss({ timeoutMs: this.#checkTimeoutMs }).then(
      () => true,
      (error: unknown) => statusCodeOf(error) !== undefined,
    );
  }

  /** Reads the pod to see if the target is gone. A loss is cached, so that it keeps its first reason. */
  async #checkForLoss(limits: Parameters<typeof readPod>[2]): Promise<RemoteExecutionError | undefined> {
    if (this.#loss) return this.#loss;
    const pod = await readPod(this.#api, this.#target, limits);
    this.#loss ??= podLoss(pod, this.#target);
    return this.#loss;
  }

  get #checkTimeoutMs(): number {
    return Math.min(Math.max(this.#keepAliveMs, MIN_CHECK_TIMEOUT_MS), STATUS_LAG_MS);
  }
}

function noShell(target: Target): RemoteExecutionError {
  const message = `Could not start "sh" in ${describePod(target)}. It needs a POSIX shell on its PATH.`;
  return permanentFailure("no_shell", message);
}
