import { ENFORCEMENT_LABEL, type Enforcement } from "./enforcement.ts";
import { type KubernetesObject, type Peer, type Pod, type Policy, type Port, selects } from "./objects.ts";

export interface ClusterState {
  namespaces: readonly KubernetesObject[];
  pods: readonly Pod[];
  policies: readonly Policy[];
  /** Whether the pod is so new that a `late` namespace does not restrict it yet. */
  isNew(pod: Pod): boolean;
}

const TABLE = "ip network_policies";
const DIRECTIONS = [
  { type: "Egress", rules: "egress", peers: "to", own: "saddr", other: "daddr" },
  { type: "Ingress", rules: "ingress", peers: "from", own: "daddr", other: "saddr" },
] as const;

type Direction = (typeof DIRECTIONS)[number];

/**
 * An nftables script that replaces the stand-in's table in one transaction. It filters what the bridge forwards between
 * pods, so traffic between a pod and the node always passes. A named port matches nothing.
 */
export function rulesetOf(state: ClusterState): string {
  const pods = state.pods.filter(isOnPodNetwork);
  const chains = DIRECTIONS.flatMap((direction) => [
    `chain ${direction.rules} {`,
    ...pods.flatMap((pod) => rulesOfPod({ ...state, pods }, pod, direction)),
    "}",
  ]);
  return [
    // The table is declared first, so that deleting it succeeds even if it does not exist yet.
    `table ${TABLE}`,
    `delete table ${TABLE}`,
    `table ${TABLE} {`,
    ...chains,
    "chain forward {",
    "type filter hook forward priority 0",
    "ct state established,related accept",
    "jump egress",
    "jump ingress",
    "}",
    "}\n",
  ].join("\n");
}

/** Excludes finished pods: their status still shows an address, which another pod may have been given since. */
function isOnPodNetwork({ spec, status }: Pod): boolean {
  return status.podIP !== undefined && !spec.hostNetwork && status.phase !== "Succeeded" && status.phase !== "Failed";
}

function rulesOfPod(state: ClusterState, pod: Pod, direction: Direction): string[] {
  const enforcement = (namespaceOf(state, pod)?.metadata.labels?.[ENFORCEMENT_LABEL] ?? "drop") as Enforcement;
  if (enforcement === "ignore" || (enforcement === "late" && state.isNew(pod))) return [];
  const policies = state.policies.filter(
    ({ metadata, spec }) =>
      metadata.namespace === pod.metadata.namespace &&
      spec.policyTypes.includes(direction.type) &&
      selects(spec.podSelector, pod.metadata.labels),
  );
  if (policies.length === 0) return [];

  const ofPod = `ip ${direction.own} ${pod.status.podIP}`;
  const allowed = policies
    .flatMap(({ spec }) => spec[direction.rules] ?? [])
    .flatMap((rule) => {
      // A list that is left out matches everything.
      const peers = rule[direction.peers]?.flatMap((peer) => matchPeer(state, pod, peer, direction)) ?? [""];
      const ports = rule.ports?.flatMap(matchPort) ?? [""];
      return peers.flatMap((peer) => ports.map((port) => `${ofPod} ${peer} ${port} return`));
    });
  return [...allowed, `${ofPod} ${enforcement === "reject" ? "reject" : "drop"}`];
}

function matchPeer(state: ClusterState, pod: Pod, peer: Peer, { other }: Direction): string[] {
  const { ipBlock, namespaceSelector, podSelector = {} } = peer;
  if (ipBlock) {
    const exceptions = (ipBlock.except ?? []).map((range) => ` ip ${other} != ${range}`);
    return ipBlock.cidr.includes(":") ? [] : [`ip ${other} ${ipBlock.cidr}${exceptions.join("")}`];
  }
  const isInScope = (candidate: Pod): boolean =>
    namespaceSelector
      ? selects(namespaceSelector, namespaceOf(state, candidate)?.metadata.labels)
      : candidate.metadata.namespace === pod.metadata.namespace;
  const addresses = state.pods
    .filter((candidate) => isInScope(candidate) && selects(podSelector, candidate.metadata.labels))
    .map(({ status }) => status.podIP);
  return addresses.length > 0 ? [`ip ${other} { ${addresses.join(", ")} }`] : [];
}

function matchPort({ protocol, port, endPort }: Port): string[] {
  const name = protocol.toLowerCase();
  if (port === undefined) return [`meta l4proto ${name}`];
  return typeof port === "number" ? [`${name} dport ${port}${endPort ? `-${endPort}` : ""}`] : [];
}

function namespaceOf({ namespaces }: ClusterState, pod: Pod): KubernetesObject | undefined {
  return namespaces.find(({ metadata }) => metadata.name === pod.metadata.namespace);
}
