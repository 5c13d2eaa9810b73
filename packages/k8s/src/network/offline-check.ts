import { setTimeout as delay } from "node:timers/promises";
import { EnvError, type Logger, type RemoteExecutionError } from "@execenv/core";
import { failure, messageOf, show, throwIfAborted } from "@execenv/core/adapter";
import { permanentFailure, temporaryFailure } from "@execenv/core/internal";
import type { LeaseTerms, Transport } from "@execenv/posix";
import type { V1Pod } from "@kubernetes/client-node";
import type { Api } from "../cluster/api.ts";
import { sentence } from "../errors.ts";
import { DEFAULT_KEEP_ALIVE_MS } from "../options.ts";
import { describePod, type PodName, type Target } from "../pod/address.ts";
import { DEFAULT_START_TIMEOUT_MS } from "../pod/readiness.ts";
import { PodTransport } from "../transport.ts";
import { Canary } from "./canary.ts";
import type { CanaryPlan } from "./canary-manifest.ts";
import { otherPoliciesOf } from "./other-policies.ts";
import { policyCreation } from "./policies.ts";
import { dial, listen } from "./probes.ts";

/** How long a network plugin may take to apply a policy. `startTimeoutMs` raises it up to the maximum. */
const MIN_PATIENCE_MS = 10_000;
const MAX_PATIENCE_MS = 60_000;
const FIRST_PAUSE_MS = 50;
const MAX_PAUSE_MS = 1000;
const MAX_DIAL_SECONDS = 10;
/** All of them must fail. */
const DIALS = 3;
const WAY_OUT = 'To run commands in a pod that may have a network, set "verifyNetwork" to false.';

export interface OfflineCheckOptions {
  startTimeoutMs: number | undefined;
  abortSignal: AbortSignal;
  logger: Required<Logger>;
}

/** A pod ends unless its env claims it in time, and the check comes before that claim. */
export function leaseWithTimeToCheck(lease: LeaseTerms, startTimeoutMs: number = DEFAULT_START_TIMEOUT_MS): LeaseTerms {
  return { ...lease, patienceMs: lease.patienceMs + startTimeoutMs + 2 * MAX_PATIENCE_MS };
}

/**
 * Shows that the cluster enforces a pod's deny-all policy, which the API cannot say.
 *
 * 1. The policy starts with one exception, the canary's port, and the pod must get an answer from there. So the tool,
 *    the route and the canary work, and nothing else restricts this connection.
 * 2. The exception is removed, and the same dial must fail. Nothing but the pod's own policy has changed.
 * 3. The canary must still answer, or its end would explain the failure.
 */
export class OfflineCheck {
  readonly #api: Api;
  readonly #pod: PodName;
  readonly #options: OfflineCheckOptions;
  readonly #canary: Canary;
  readonly #patienceMs: number;
  #canaryPod: V1Pod = {};

  constructor(api: Api, pod: PodName, options: OfflineCheckOptions) {
    this.#api = api;
    this.#pod = pod;
    this.#options = options;
    this.#canary = new Canary(api, pod);
    this.#patienceMs = Math.min(Math.max(options.startTimeoutMs ?? 0, MIN_PATIENCE_MS), MAX_PATIENCE_MS);
  }

  /** Call it as soon as the pod exists, so that the canary starts beside it. */
  prepare(plan: Omit<CanaryPlan, "isFullSize">): Promise<void> {
    return this.#explained(async () => {
      await this.#refuseOpeningPolicies(plan.owner);
      this.#canaryPod = await this.#canary.create(plan, this.#options.abortSignal);
    });
  }

  /** Resolves once the running pod is shown to be cut off. */
  async verify(target: Target): Promise<void> {
    const { startTimeoutMs, abortSignal, logger } = this.#options;
    await this.#explained(async () => {
      const running = await this.#canary.awaitRunning(this.#canaryPod, startTimeoutMs, abortSignal);
      const sandbox = new PodTransport(this.#api, target, DEFAULT_KEEP_ALIVE_MS);
      const canary = new PodTransport(this.#api, running.target, DEFAULT_KEEP_ALIVE_MS);
      await this.#compareDials(sandbox, canary, running.address).finally(() => [sandbox.close(), canary.close()]);
    });
    await this.#canary.remove().catch((error: unknown) => {
      logger.warn(`${messageOf(error)} The cluster will remove it with the ${describePod(this.#pod)}.`);
    });
  }

  /** Policies add up, and the canary cannot show a rule that allows some other destination. */
  async #refuseOpeningPolicies(pod: V1Pod): Promise<void> {
    const others = await otherPoliciesOf(this.#api, this.#pod.namespace, pod, this.#options.abortSignal);
    const opening = others?.find(({ spec }) =>
      spec?.policyTypes?.some((type) => (type === "Egress" ? spec.egress : spec.ingress)?.length),
    );
    if (!opening) return;
    const cause = `The network policy ${show(opening.metadata?.name)} also selects it, and allows traffic.`;
    throw permanentFailure(
      "network_open",
      `${cause} Make that policy's podSelector leave the pod out, by one of its "labels".`,
    );
  }

  async #compareDials(sandbox: Transport, canary: Transport, address: string): Promise<void> {
    const { abortSignal } = this.#options;
    const answer = await listen(canary, address, abortSignal);
    let seconds = 1;
    const isAnswered = async (from: Transport, count: number): Promise<boolean> => {
      const outcome = await dial(from, { address, seconds, count }, abortSignal);
      return outcome === "connected" || outcome === answer;
    };

    let answeredInMs = 0;
    const reachesCanary = await this.#eventually(async () => {
      const start = performance.now();
      return isAnswered(sandbox, 1).finally(() => (answeredInMs = performance.now() - start));
    });
    if (!reachesCanary) {
      throw temporaryFailure(
        "network_unverified",
        "The pod could not reach its canary even while its policy allowed that.",
      );
    }

    await this.#removeException();
    // Where an answer was slow to come, silence must last longer to count.
    seconds = Math.min(Math.ceil((2 * answeredInMs) / 1000), MAX_DIAL_SECONDS);
    if (!(await this.#eventually(async () => !(await isAnswered(sandbox, DIALS))))) {
      const cause = `It still reached a canary pod ${this.#patienceMs} ms after its NetworkPolicy forbade that.`;
      const advice = 'Use a network plugin that enforces policies, or give a slow one more time with "startTimeoutMs".';
      throw permanentFailure(
        "network_open",
        `${cause} The cluster does not enforce the policy, or another reopens it. ${advice}`,
      );
    }

    if (!(await isAnswered(canary, 1)))
      throw temporaryFailure("network_unverified", "The canary has stopped answering.");
  }

  async #removeException(): Promise<void> {
    const { path, subject } = policyCreation(this.#api, this.#pod);
    const { abortSignal } = this.#options;
    const body = { spec: { egress: null } };
    await this.#api.call({ action: `update ${subject}`, path, method: "PATCH", body, abortSignal });
  }

  /** False only if a try that began after the patience had run out has failed too. */
  async #eventually(holds: () => Promise<boolean>): Promise<boolean> {
    const deadline = performance.now() + this.#patienceMs;
    for (let pauseMs = FIRST_PAUSE_MS; ; pauseMs = Math.min(2 * pauseMs, MAX_PAUSE_MS)) {
      const isLast = performance.now() >= deadline;
      if (await holds()) return true;
      if (isLast) return false;
      await delay(pauseMs, undefined, { signal: this.#options.abortSignal });
    }
  }

  async #explained(step: () => Promise<void>): Promise<void> {
    try {
      await step();
    } catch (cause) {
      throwIfAborted(this.#options.abortSignal);
      throw this.#refusal(cause);
    }
  }

  /** A known cause, such as a quota or a missing right, keeps its code and reason. */
  #refusal(cause: unknown): RemoteExecutionError {
    const isKnown = cause instanceof EnvError && ["connect_failed", "auth_failed"].includes(cause.code);
    const { code, reason, retryable } = isKnown ? cause : temporaryFailure("network_unverified", "");
    const subject = describePod(this.#pod);
    const verdict =
      reason === "network_open"
        ? `The ${subject} has a network, despite network: "none".`
        : `Could not verify with a canary pod that the ${subject} has no network.`;
    return failure(code, `${verdict} ${sentence(messageOf(cause))} ${WAY_OUT}`, { reason, retryable, cause });
  }
}
