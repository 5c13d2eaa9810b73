import { setTimeout as delay } from "node:timers/promises";
import { EnvError } from "@execenv/core";
import { temporaryFailure } from "@execenv/core/internal";
import type { V1NetworkPolicy, V1Pod } from "@kubernetes/client-node";
import type { Api } from "../cluster/api.ts";
import { OwnedResource } from "../cluster/owned-resource.ts";
import { describePod, type PodName, podsPath, readPod, type Target } from "../pod/address.ts";
import { awaitRunning } from "../pod/readiness.ts";
import { CONTAINER } from "../pod/template.ts";
import { type CanaryPlan, canaryIdentity, canaryManifest, canaryNameOf } from "./canary-manifest.ts";
import { canaryPolicy, policyResource } from "./policies.ts";

/** How long to wait for the pod's IP address, which the kubelet may report a moment after its container is running. */
const ADDRESS_TIMEOUT_MS = 10_000;
const POLL_MS = 200;

/**
 * A short-lived second pod that the sandbox tries to connect to, to test its network policy. It has an owner reference
 * to the sandbox's pod, so the cluster deletes it even if the client is killed.
 */
export class Canary {
  readonly #api: Api;
  readonly #name: PodName;
  readonly #pod: OwnedResource<V1Pod>;
  readonly #policy: OwnedResource<V1NetworkPolicy>;

  constructor(api: Api, { namespace, name }: PodName) {
    this.#api = api;
    this.#name = { namespace, name: canaryNameOf(name) };
    this.#pod = new OwnedResource(api, podsPath(namespace), this.#name.name, describePod(this.#name));
    this.#policy = policyResource(api, this.#name);
  }

  async create(plan: Omit<CanaryPlan, "isFullSize">, abortSignal: AbortSignal): Promise<V1Pod> {
    await this.#policy.create(canaryPolicy(canaryIdentity(plan.manifest), plan.owner), abortSignal);
    try {
      return await this.#pod.create(canaryManifest({ ...plan, isFullSize: false }), abortSignal);
    } catch (error) {
      // A LimitRange may reject the small amounts. Retry with the sandbox's own, which it has already admitted.
      if (!(error instanceof EnvError && error.reason === "refused")) throw error;
      return this.#pod.create(canaryManifest({ ...plan, isFullSize: true }), abortSignal);
    }
  }

  async awaitRunning(
    pod: V1Pod,
    startTimeoutMs: number | undefined,
    abortSignal: AbortSignal,
  ): Promise<{ target: Target; address: string }> {
    const pending = { ...this.#name, pod, container: CONTAINER };
    const target = await awaitRunning(this.#api, pending, startTimeoutMs, abortSignal);
    const deadline = performance.now() + ADDRESS_TIMEOUT_MS;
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
