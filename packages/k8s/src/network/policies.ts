import { SANDBOX_LABEL } from "@execenv/posix/sandbox";
import type { V1NetworkPolicy, V1OwnerReference, V1Pod } from "@kubernetes/client-node";
import type { Api } from "../cluster/api.ts";
import { OwnedResource } from "../cluster/owned-resource.ts";
import type { PodName } from "../pod/address.ts";
import type { Sandbox } from "../pod/manifest.ts";

export const CANARY_PORT: number = 47_821;

export function policiesPath(namespace: string): string {
  return `/apis/networking.k8s.io/v1/namespaces/${namespace}/networkpolicies`;
}

/** The NetworkPolicy of one pod. It has the same name as the pod. */
export function policyResource(api: Api, { namespace, name }: PodName): OwnedResource<V1NetworkPolicy> {
  return new OwnedResource(api, policiesPath(namespace), name, `network policy ${namespace}/${name}`);
}

/** Owner references that make the cluster delete an object once this pod is gone, whoever deletes the pod. */
export function ownedBy({ metadata }: V1Pod): V1OwnerReference[] {
  return [{ apiVersion: "v1", kind: "Pod", name: metadata?.name ?? "", uid: metadata?.uid ?? "" }];
}

/** Allows no traffic in either direction, except to the canary if there is one. */
export function offlinePolicy(sandbox: Sandbox, canaryName: string | undefined): object {
  const egress = canaryName && [{ to: [{ podSelector: selectorOf(canaryName) }], ports: [{ port: CANARY_PORT }] }];
  return policy(sandbox, undefined, { policyTypes: ["Ingress", "Egress"], egress });
}

/** Opens the canary's port to every source, so that only the sandbox's own policy can block a connection to it. */
export function canaryPolicy(canary: Sandbox, owner: V1Pod): object {
  return policy(canary, owner, { policyTypes: ["Ingress", "Egress"], ingress: [{ ports: [{ port: CANARY_PORT }] }] });
}

/** Restricts incoming traffic. It allows every pod that is not a sandbox or, without `admitsOtherPods`, nothing. */
export function isolationPolicy(sandbox: Sandbox, owner: V1Pod, admitsOtherPods: boolean): object {
  const podSelector = { matchExpressions: [{ key: SANDBOX_LABEL, operator: "DoesNotExist" }] };
  const ingress = admitsOtherPods ? [{ from: [{ namespaceSelector: {}, podSelector }] }] : undefined;
  return policy(sandbox, owner, { policyTypes: ["Ingress"], ingress });
}

function policy({ name, labels }: Sandbox, owner: V1Pod | undefined, rules: object): object {
  return {
    apiVersion: "networking.k8s.io/v1",
    kind: "NetworkPolicy",
    metadata: { name, labels, ownerReferences: owner && ownedBy(owner) },
    spec: { podSelector: selectorOf(name), ...rules },
  };
}

export function selectorOf(podName: string): { matchLabels: Record<string, string> } {
  return { matchLabels: { [SANDBOX_LABEL]: podName } };
}
