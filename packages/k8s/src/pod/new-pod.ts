import { failure, messageOf } from "@execenv/core/adapter";
import type { ProvisionContext } from "@execenv/posix";
import { newSandbox } from "@execenv/posix/sandbox";
import type { V1NetworkPolicy, V1Pod } from "@kubernetes/client-node";
import type { Api } from "../cluster/api.ts";
import { Creation } from "../cluster/creation.ts";
import { kubectlLine } from "../cluster/kubectl.ts";
import { canaryNameOf } from "../network/canary-manifest.ts";
import { leaseWithTimeToCheck, OfflineCheck } from "../network/offline-check.ts";
import { offlinePolicy, ownedBy, policyCreation } from "../network/policies.ts";
import { separateFromSandboxes } from "../network/separation.ts";
import type { K8sOptions } from "../options.ts";
import { describePod, type PodName, podsPath, type Target } from "./address.ts";
import { ensureClaim } from "./cache-claim.ts";
import { initCommand, podManifest, type Sandbox } from "./manifest.ts";
import type { Candidate } from "./readiness.ts";
import { CONTAINER } from "./template.ts";

/** A pod of our own, with its network policy. */
export class NewPod {
  readonly #api: Api;
  readonly #name: PodName;
  readonly #options: K8sOptions;
  readonly #sandbox: Sandbox;
  readonly #pod: Creation<V1Pod>;
  readonly #offlinePolicy: Creation<V1NetworkPolicy>;
  #policyGoesWithPod: boolean = false;
  #check: OfflineCheck | undefined;

  constructor(api: Api, namespace: string, options: K8sOptions) {
    this.#api = api;
    this.#options = options;
    this.#sandbox = newSandbox(options.labels);
    this.#name = { namespace, name: this.#sandbox.name };
    this.#pod = new Creation(api, podsPath(namespace), this.#name.name, describePod(this.#name));
    this.#offlinePolicy = policyCreation(api, this.#name);
  }

  async create(context: ProvisionContext): Promise<Candidate> {
    const { cache, network, verifyNetwork = true, startTimeoutMs } = this.#options;
    const { abortSignal, logger } = context;
    if (cache) await ensureClaim(this.#api, this.#name.namespace, cache, abortSignal);
    if (network !== "none") {
      const pod = await this.#pod.create(podManifest(this.#options, this.#sandbox, context.lease), abortSignal);
      const candidate = { ...this.#name, pod, container: CONTAINER };
      await separateFromSandboxes(this.#api, candidate, this.#sandbox, context);
      return candidate;
    }

    if (verifyNetwork) this.#check = new OfflineCheck(this.#api, this.#name, { startTimeoutMs, abortSignal, logger });
    const lease = this.#check ? leaseWithTimeToCheck(context.lease, startTimeoutMs) : context.lease;
    const manifest = podManifest(this.#options, this.#sandbox, lease);
    const pod = await this.#createOffline(manifest, abortSignal);
    await this.#check?.prepare({ manifest, owner: pod, command: initCommand(lease) });
    return { ...this.#name, pod, container: CONTAINER };
  }

  /** True if the running pod is shown to have no network, and false if that was not asked for. */
  async verifyOffline(target: Target): Promise<boolean> {
    await this.#check?.verify(target);
    return this.#check !== undefined;
  }

  /** A policy stays as long as its pod may, so that the pod never gains a network. */
  async remove(): Promise<void> {
    const hasLoosePolicy = this.#options.network === "none" && !this.#policyGoesWithPod;
    await this.#remove(this.#pod, hasLoosePolicy ? "pod,networkpolicy" : "pod");
    if (hasLoosePolicy) await this.#remove(this.#offlinePolicy, "networkpolicy");
  }

  /** The policy comes first, so it can name its owner only afterwards. */
  async #createOffline(manifest: V1Pod, abortSignal: AbortSignal): Promise<V1Pod> {
    const canaryName = this.#check && canaryNameOf(this.#name.name);
    await this.#offlinePolicy.create(offlinePolicy(this.#sandbox, canaryName), abortSignal);
    const pod = await this.#pod.create(manifest, abortSignal);
    const { path, subject } = this.#offlinePolicy;
    await this.#api.call({
      action: `tie ${subject} to its pod`,
      path,
      method: "PATCH",
      body: { metadata: { ownerReferences: ownedBy(pod) } },
      abortSignal,
    });
    this.#policyGoesWithPod = true;
    return pod;
  }

  async #remove(creation: Creation<V1Pod | V1NetworkPolicy>, kinds: string): Promise<void> {
    try {
      await creation.remove();
    } catch (cause) {
      // To wait, kubectl would need the verb "list".
      const words = ["delete", kinds, this.#name.name, "-n", this.#name.namespace, "--wait=false"];
      const advice = `The ${creation.subject} may be left. To remove it, run: ${kubectlLine(this.#options, words)}`;
      throw failure("transport_lost", `${messageOf(cause)} ${advice}`, { cause });
    }
  }
}
