import { EnvError, type Logger, type RemoteExecutionError } from "@execenv/core";
import { failure, messageOf, show, throwIfAborted } from "@execenv/core/adapter";
import { Backoff, permanentFailure, sleep, temporaryFailure } from "@execenv/core/internal";
import type { LeaseTerms, Transport } from "@execenv/posix";
import type { V1Pod } from "@kubernetes/client-node";
import type { Api } from "../cluster/api.ts";
import { reasonSentence } from "../errors.ts";
import { DEFAULT_KEEP_ALIVE_MS } from "../options.ts";
import { describePod, type PodName, type Target } from "../pod/address.ts";
import { DEFAULT_START_TIMEOUT_MS } from "../pod/readiness.ts";
import { PodTransport } from "../transport.ts";
import { Canary } from "./canary.ts";
import type { CanaryPlan } from "./canary-manifest.ts";
import { otherPoliciesOf } from "./other-policies.ts";
import { policyResource } from "./policies.ts";
import { dial, listen } from "./probes.ts";

/** How long a network plugin may take to apply a policy. `startTimeoutMs` raises it up to the maximum. */
const MIN_POLICY_WAIT_MS = 10_000;
const MAX_POLICY_WAIT_MS = 60_000;
const POLL_BACKOFF = { firstMs: 50, maxMs: 1000 };
const MAX_DIAL_SECONDS = 10;
/** This many connections must all fail before the pod counts as offline. */
const BLOCKED_DIAL_COUNT = 3;
const SKIP_CHECK_ADVICE = 'To run commands in a pod that may have a network, set "verifyNetwork" to false.';

interface OfflineCheckOptions {
  startTimeoutMs: number | undefined;
  abortSignal: AbortSignal;
  logger: Required<Logger>;
}

/** Extends the pod's first lease by the time that the check may take, since renewals only start afterwards. */
export function extendLeaseForCheck(lease: LeaseTerms, startTimeoutMs: number = DEFAULT_START_TIMEOUT_MS): LeaseTerms {
  return { ...lease, patienceMs: lease.patienceMs + startTimeoutMs + 2 * MAX_POLICY_WAIT_MS };
}

/**
 * Tests that the cluster enforces a pod's deny-all NetworkPolicy, which the API does not report.
 *
 * 1. The policy starts with one exception, the canary's port, and the pod must be able to connect there. This proves
 * that the dial tool, the route and the canary work.
 * 2. The exception is removed, and the same connection must now fail.
 * 3. The canary must still answer, to rule out that the connection failed because the canary died.
 */
export class OfflineCheck {
  readonly #api: Api;
  readonly #pod: PodName;
  readonly #options: OfflineCheckOptions;
  readonly #canary: Canary;
  readonly #policyWaitMs: number;
  #canaryPod: V1Pod = {};

  constructor(api: Api, pod: PodName, options: OfflineCheckOptions) {
    this.#api = api;
    this.#pod = pod;
    this.#options = options;
    this.#canary = new Canary(api, pod);
    this.#policyWaitMs = Math.min(Math.max(options.startTimeoutMs ?? 0, MIN_POLICY_WAIT_MS), MAX_POLICY_WAIT_MS);
  }

  /** Creates the canary. Call it as soon as the sandbox's pod exists, so that the two pods start in parallel. */
  prepare(plan: Omit<CanaryPlan, "isFullSize">): Promise<void> {
    return this.#runStep(async () => {
      await this.#rejectPermissivePolicies(plan.owner);
      this.#canaryPod = await this.#canary.create(plan, this.#options.abortSignal);
    });
  }

  /** Resolves once the running pod has been shown to have no network, and rejects otherwise. */
  async verify(target: Target): Promise<void> {
    const { startTimeoutMs, abortSignal, logger } = this.#options;
    await this.#runStep(async () => {
      const running = await this.#canary.awaitRunning(this.#canaryPod, startTimeoutMs, abortSignal);
      const sandbox = new PodTransport(this.#api, target, DEFAULT_KEEP_ALIVE_MS);
      const canary = new PodTransport(this.#api, running.target, DEFAULT_KEEP_ALIVE_MS);
      await this.#compareDials(sandbox, canary, running.address).finally(() => [sandbox.close(), canary.close()]);
    });
    await this.#canary.remove().catch((error: unknown) => {
      logger.warn(`${messageOf(error)} The cluster will remove it with the ${describePod(this.#pod)}.`);
    });
  }

  /** Fails if another policy allows the pod any traffic: policies add up, and the canary is only one destination. */
  async #rejectPermissivePolicies(pod: V1Pod): Promise<void> {
    const others = await otherPoliciesOf(this.#api, this.#pod.namespace, pod, this.#options.abortSignal);
    const permissive = others?.find(({ spec }) =>
      spec?.policyTypes?.some((type) => (type === "Egress" ? spec.egress : spec.ingress)?.length),
    );
    if (!permissive) return;
    const cause = `The network policy ${show(permissive.metadata?.name)} also selects it, and allows traffic.`;
    const message = `${cause} Make that policy's podSelector leave the pod out, by one of its "labels".`;
    throw permanentFailure("network_open", message);
  }

  async #compareDials(sandbox: Transport, canary: Transport, address: string): Promise<void> {
    const { abortSignal } = this.#options;
    const expectedOutcome = await listen(canary, address, abortSignal);
    let seconds = 1;
    const isAnswered = async (from: Transport, count: number): Promise<boolean> => {
      const outcome = await dial(from, { address, seconds, count }, abortSignal);
      return outcome === "connected" || outcome === expectedOutcome;
    };

    let answeredInMs = 0;
    const reachesCanary = await this.#eventually(async () => {
      const start = performance.now();
      return isAnswered(sandbox, 1).finally(() => (answeredInMs = performance.now() - start));
    });
    if (!reachesCanary) {
      const message = "The pod could not reach its canary even while its policy allowed that.";
      throw temporaryFailure("network_unverified", message);
    }

    await this.#removeException();
    // If the successful connection was slow, wait longer before counting a connection as blocked.
    seconds = Math.min(Math.ceil((2 * answeredInMs) / 1000), MAX_DIAL_SECONDS);
    if (!(await this.#eventually(async () => !(await isAnswered(sandbox, BLOCKED_DIAL_COUNT))))) {
      const cause = `It still reached a canary pod ${this.#policyWaitMs} ms after its NetworkPolicy forbade that.`;
      const advice = 'Use a network plugin that enforces policies, or give a slow one more time with "startTimeoutMs".';
      const message = `${cause} The cluster does not enforce the policy, or another reopens it. ${advice}`;
      throw permanentFailure("network_open", message);
    }

    if (!(await isAnswered(canary, 1)))
      throw temporaryFailure("network_unverified", "The canary has stopped answering.");
  }

  async #removeException(): Promise<void> {
    const { path, subject } = policyResource(this.#api, this.#pod);
    const { abortSignal } = this.#options;
    const body = { spec: { egress: null } };
    await this.#api.call({ action: `update ${subject}`, path, method: "PATCH", body, abortSignal });
  }

  /** Retries until `condition` is true. Returns false once an attempt that began after the deadline has failed. */
  async #eventually(condition: () => Promise<boolean>): Promise<boolean> {
    const deadline = performance.now() + this.#policyWaitMs;
    for (const backoff = new Backoff(POLL_BACKOFF); ; ) {
      const isLast = performance.now() >= deadline;
      if (await condition()) return true;
      if (isLast) return false;
      await sleep(backoff.next(), this.#options.abortSignal);
    }
  }

  /** Runs one step of the check, and explains any failure as a failure of the check. */
  async #runStep(step: () => Promise<void>): Promise<void> {
    try {
      await step();
    } catch (cause) {
      throwIfAborted(this.#options.abortSignal);
      throw this.#checkError(cause);
    }
  }

  /** A connect error, such as an exceeded quota, keeps its code and reason. */
  #checkError(cause: unknown): RemoteExecutionError {
    const isKnown = cause instanceof EnvError && ["connect_failed", "auth_failed"].includes(cause.code);
    const { code, reason, retryable } = isKnown ? cause : temporaryFailure("network_unverified", "");
    const subject = describePod(this.#pod);
    const summary =
      reason === "network_open"
        ? `The ${subject} has a network, despite network: "none".`
        : `Could not verify with a canary pod that the ${subject} has no network.`;
    const message = `${summary} ${reasonSentence(messageOf(cause))} ${SKIP_CHECK_ADVICE}`;
    return failure(code, message, { reason, retryable, cause });
  }
}
