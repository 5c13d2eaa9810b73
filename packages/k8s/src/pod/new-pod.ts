import { failure, messageOf } from "@execenv/core/adapter";
import type { LeaseTerms } from "@execenv/posix";
import { newSandbox } from "@execenv/posix/sandbox";
import type { V1NetworkPolicy, V1Pod } from "@kubernetes/client-node";
import type { Api } from "../cluster/api.ts";
import { Creation } from "../cluster/creation.ts";
import { kubectlLine } from "../cluster/kubectl.ts";
import type { K8sOptions } from "../options.ts";
import { describePod, podsPath } from "./address.ts";
import { ensureClaim } from "./cache-claim.ts";
import { denyAllManifest, podManifest, type Sandbox } from "./manifest.ts";
import type { Candidate } from "./readiness.ts";
import { CONTAINER } from "./template.ts";

/** A pod of our own, with its network policy. */
export class NewPod {
  readonly #api: Api;
  readonly #namespace: string;
  readonly #options: K8sOptions;
  readonly #sandbox: Sandbox;
  readonly #pod: Creation<V1Pod>;
  readonly #policy: Creation<V1NetworkPolicy>;
  #policyGoesWithPod: boolean = false;

  constructor(api: Api, namespace: string, options: K8sOptions) {
    this.#api = api;
    this.#namespace = namespace;
    this.#options = options;
    this.#sandbox = newSandbox(options.labels);
    const { name } = this.#sandbox;
    const policies = `/apis/networking.k8s.io/v1/namespaces/${namespace}/networkpolicies`;
    this.#pod = new Creation(api, podsPath(namespace), name, describePod({ namespace, name }));
    this.#policy = new Creation(api, policies, name, `network policy ${namespace}/${name}`);
  }

  async create(lease: LeaseTerms, abortSignal: AbortSignal): Promise<Candidate> {
    const { name } = this.#sandbox;
    const isCutOff = this.#options.network === "none";
    if (this.#options.cache) await ensureClaim(this.#api, this.#namespace, this.#options.cache, abortSignal);
    if (isCutOff) await this.#policy.create(denyAllManifest(this.#sandbox), abortSignal);
    const pod = await this.#pod.create(podManifest(this.#options, this.#sandbox, lease), abortSignal);
    if (isCutOff) {
      // The cluster then removes the policy after the pod's last process, whoever deletes the pod.
      const ownerReferences = [{ apiVersion: "v1", kind: "Pod", name, uid: pod.metadata?.uid }];
      const { path, subject } = this.#policy;
      await this.#api.call({
        action: `tie ${subject} to its pod`,
        path,
        method: "PATCH",
        body: { metadata: { ownerReferences } },
        abortSignal,
      });
      this.#policyGoesWithPod = true;
    }
    return { namespace: this.#namespace, name, pod, container: CONTAINER };
  }

  /** A policy stays as long as its pod may, so that the pod never gains a network. */
  async remove(): Promise<void> {
    const hasLoosePolicy = this.#options.network === "none" && !this.#policyGoesWithPod;
    await this.#remove(this.#pod, hasLoosePolicy ? "pod,networkpolicy" : "pod");
    if (hasLoosePolicy) await this.#remove(this.#policy, "networkpolicy");
  }

  async #remove(creation: Creation<V1Pod | V1NetworkPolicy>, kinds: string): Promise<void> {
    try {
      await creation.remove();
    } catch (cause) {
      // To wait, kubectl would need the verb "list".
      const words = ["delete", kinds, this.#sandbox.name, "-n", this.#namespace, "--wait=false"];
      const advice = `The ${creation.subject} may be left. To remove it, run: ${kubectlLine(this.#options, words)}`;
      throw failure("transport_lost", `${messageOf(cause)} ${advice}`, { cause });
    }
  }
}
