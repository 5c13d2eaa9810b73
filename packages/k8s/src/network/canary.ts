import { setTimeout as delay } from "node:timers/promises";
import { EnvError } from "@execenv/core";
import { temporaryFailure } from "@execenv/core/internal";
import type { V1NetworkPolicy, V1Pod } from "@kubernetes/client-node";
import type { Api } from "../cluster/api.ts";
import { Creation } from "../cluster/creation.ts";
import { describePod, type PodName, podsPath, readPod, type Target } from "../pod/address.ts";
import { awaitRunning } from "../pod/readiness.ts";
import { CONTAINER } from "../pod/template.ts";
import { type CanaryPlan, canaryIdentity, canaryManifest, canaryNameOf } from "./canary-manifest.ts";
import { canaryPolicy, policyCreation } from "./policies.ts";

/** The kubelet usually reports a pod's address with its running container, or a moment later. */
const ADDRESS_PATIENCE_MS = 10_000;
const POLL_MS = 200;

/** A short-lived pod for a sandbox to dial. The sandbox's pod owns it, so a failed or killed client leaves none behind. */
export class Canary {
  readonly #api: Api;
  readonly #name: PodName;
  readonly #pod: Creation<V1Pod>;
  readonly #policy: Creation<V1NetworkPolicy>;

  constructor(api: Api, { namespace, name }: PodName) {
    this.#api = api;
    this.#name = { namespace, name: canaryNameOf(name) };
    this.#pod = new Creation(api, podsPath(namespace), this.#name.name, describePod(this.#name));
    this.#policy = policyCreation(api, this.#name);
  }

  async create(plan: Omit<CanaryPlan, "isFullSize">, abortSignal: AbortSignal): Promise<V1Pod> {
    await this.#policy.create(canaryPolicy(canaryIdentity(plan.manifest), plan.owner), abortSignal);
    try {
      return await this.#pod.create(canaryManifest({ ...plan, isFullSize: false }), abortSignal);
    } catch (error) {
      // A LimitRange has admitted the sandbox's amounts, if it refuses smaller ones.
      if (!(error instanceof EnvError && error.reason === "refused")) throw error;
      return this.#pod.create(canaryManifest({ ...plan, isFullSize: true }), abortSignal);
    }
  }

  async awaitRunning(
    pod: V1Pod,
    startTimeoutMs: number | undefined,
    abortSignal: AbortSignal,
  ): Promise<{ target: Target; address: string }> {
    const candidate = { ...this.#name, pod, container: CONTAINER };
    const target = await awaitRunning(this.#api, candidate, startTimeoutMs, abortSignal);
    const deadline = performance.now() + ADDRESS_PATIENCE_MS;
    for (; performance.now() < deadline; await delay(POLL_MS, undefined, { signal: abortSignal })) {
      const address = (await readPod(this.#api, this.#name, { abortSignal }))?.status?.podIP;
      if (address) return { target, address };
    }
    throw temporaryFailure("network_unverified", `The ${this.#pod.subject} has no address.`);
  }

  async remove(): Promise<void> {
    await this.#pod.remove();
    await this.#policy.remove();
  }
}
