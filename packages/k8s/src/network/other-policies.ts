import { SANDBOX_LABEL } from "@execenv/posix/sandbox";
import type { V1APIGroupList, V1LabelSelector, V1NetworkPolicy, V1Pod } from "@kubernetes/client-node";
import type { Api, Request } from "../cluster/api.ts";
import { statusCodeOf } from "../cluster/error-response.ts";
import { notKubernetes } from "../errors.ts";
import { policiesPath } from "./policies.ts";

/** API groups of network plugins with their own policy kinds, whose default-deny a NetworkPolicy can override. */
const PLUGIN_GROUPS = [
  "cilium.io",
  "crd.antrea.io",
  "crd.projectcalico.org",
  "networking.k8s.aws",
  "policy.networking.k8s.io",
  "projectcalico.org",
];

/** The NetworkPolicies that select the pod and are not execenv's. `undefined` if the account may not list them. */
export async function otherPoliciesOf(
  api: Api,
  namespace: string,
  pod: V1Pod,
  abortSignal: AbortSignal,
): Promise<V1NetworkPolicy[] | undefined> {
  const query = new URLSearchParams({ labelSelector: `!${SANDBOX_LABEL}` });
  const list = await readIfAllowed<{ items: V1NetworkPolicy[] }>(api, {
    action: `list the network policies of ${namespace}`,
    path: `${policiesPath(namespace)}?${query.toString()}`,
    abortSignal,
  });
  if (list && !Array.isArray(list.items)) throw notKubernetes(api.server);
  return list?.items.filter(({ spec }) => selects(spec?.podSelector, pod.metadata?.labels));
}

/** Whether the cluster has plugin-specific policy kinds, which our account cannot read. True if that is unknown. */
export async function mayHavePluginPolicies(api: Api, abortSignal: AbortSignal): Promise<boolean> {
  const list = await readIfAllowed<V1APIGroupList>(api, { action: "list the API groups", path: "/apis", abortSignal });
  return !Array.isArray(list?.groups) || list.groups.some(({ name }) => PLUGIN_GROUPS.includes(name));
}

function readIfAllowed<T>(api: Api, request: Request): Promise<T | undefined> {
  return api.call<T>(request).catch((error: unknown) => {
    if (statusCodeOf(error) === 403 || statusCodeOf(error) === 404) return undefined;
    throw error;
  });
}

function selects(selector: V1LabelSelector = {}, podLabels: Record<string, string> = {}): boolean {
  const labels = new Map(Object.entries(podLabels));
  return (
    Object.entries(selector.matchLabels ?? {}).every(([key, value]) => labels.get(key) === value) &&
    (selector.matchExpressions ?? []).every(({ key, operator, values }) => {
      const isPresent = values ? values.some((value) => labels.get(key) === value) : labels.has(key);
      return operator === "In" || operator === "Exists" ? isPresent : !isPresent;
    })
  );
}
