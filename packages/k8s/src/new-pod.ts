import { failure, messageOf } from "@execenv/core/adapter";
import type { ProvisionContext } from "@execenv/posix";
import { newSandbox } from "@execenv/posix/sandbox";
import type { V1NetworkPolicy, V1Pod } from "@kubernetes/client-node";
import type { Api } from "./cluster/api.ts";
import { kubectlCommand } from "./cluster/kubectl.ts";
import { OwnedResource } from "./cluster/owned-resource.ts";
import { canaryNameOf } from "./network/canary-manifest.ts";
import { isolateFromSandboxes } from "./network/isolation.ts";
import { extendLeaseForCheck, OfflineCheck } from "./network/offline-check.ts";
import { offlinePolicy, ownedBy, policyResource } from "./network/policies.ts";
import type { K8sOptions } from "./options.ts";
import { describePod, type PodName, podsPath, type Target } from "./pod/address.ts";
import { ensureClaim } from "./pod/cache-claim.ts";
import { initCommand, podManifest, type Sandbox } from "./pod/manifest.ts";
import type { PendingPod } from "./pod/readiness.ts";
import { CONTAINER } from "./pod/template.ts";

/** A pod that the env creates, and its network policy. */
export class NewPod {
  readonly #api: Api;
  readonly #name: PodName;
  readonly #options: K8sOptions;
  readonly #sandbox: Sandbox;
  readonly #pod: OwnedResource<V1Pod>;
  readonly #offlinePolicy: OwnedResource<V1NetworkPolicy>;
  #podOwnsPolicy: boolean = false;
  #check: OfflineCheck | undefined;

  constructor(api: Api, namespace: string, options: K8sOptions) {
    this.#api = api;
    this.#options = options;
    this.#sandbox = newSandbox(options.labels);
    this.#name = { namespace, name: this.#sandbox.name };
    this.#pod = new OwnedResource(api, podsPath(namespace), this.#name.name, describePod(this.#name));
    this.#offlinePolicy = policyResource(api, this.#name);
  }

  async create(context: ProvisionContext): Promise<PendingPod> {
    const { cache, network, verifyNetwork = true, startTimeoutMs } = this.#options;
    const { abortSignal, logger } = context;
    if (cache) await ensureClaim(this.#api, this.#name.namespace, cache, abortSignal);
    if (network !== "none") {
      const pod = await this.#pod.create(podManifest(this.#options, this.#sandbox, context.lease), abortSignal);
      const pending = { ...this.#name, pod, container: CONTAINER };
      await isolateFromSandboxes(this.#api, pending, this.#sandbox, context);
      return pending;
    }

    if (verifyNetwork) this.#check = new OfflineCheck(this.#api, this.#name, { startTimeoutMs, abortSignal, logger });
    const lease = this.#check ? extendLeaseForCheck(context.lease, startTimeoutMs) : context.lease;
    const manifest = podManifest(this.#options, this.#sandbox, lease);
    const pod = await this.#createOffline(manifest, abortSignal);
    await this.#check?.prepare({ manifest, owner: pod, command: initCommand(lease) });
    return { ...this.#name, pod, container: CONTAINER };
  }

  /** Runs the offline check, if one was requested, and returns whether it ran. Rejects if the check fails. */
  async verifyOffline(target: Target): Promise<boolean> {
    await this.#check?.verify(target);
    return this.#check !== undefined;
  }

  /** Deletes the pod first. If that fails the policy is kept, so that the pod never gains a network. */
  async remove(): Promise<void> {
    const mustRemovePolicy = this.#options.network === "none" && !this.#podOwnsPolicy;
    await this.#remove(this.#pod, mustRemovePolicy ? "pod,networkpolicy" : "pod");
    if (mustRemovePolicy) await this.#remove(this.#offlinePolicy, "networkpolicy");
  }

  /** The policy is created before the pod, so its owner reference to the pod is patched in afterwards. */
  async #createOffline(manifest: V1Pod, abortSignal: AbortSignal): Promise<V1Pod> {
    const canaryName = this.#check && canaryNameOf(this.#name.name);
    await this.#offlinePolicy.create(offlinePolicy(this.#sandbox, canaryName), abortSignal);
    const pod = await this.#pod.create(manifest, abortSignal);
    const { path, subject } = this.#offlinePolicy;
    const body = { metadata: { ownerReferences: ownedBy(pod) } };
    await this.#api.call({ action: `tie ${subject} to its pod`, path, method: "PATCH", body, abortSignal });
    this.#podOwnsPolicy = true;
    return pod;
  }

  async #remove(resource: OwnedResource<V1Pod | V1NetworkPolicy>, kinds: string): Promise<void> {
    try {
      await resource.remove();
    } catch (cause) {
      // --wait=false, because waiting needs the permission "list", which the account may lack.
      const words = ["delete", kinds, this.#name.name, "-n", this.#name.namespace, "--wait=false"];
      const advice = `The ${resource.subject} may be left. To remove it, run: ${kubectlCommand(this.#options, words)}`;
      throw failure("transport_lost", `${messageOf(cause)} ${advice}`, { cause });
    }
  }
}
