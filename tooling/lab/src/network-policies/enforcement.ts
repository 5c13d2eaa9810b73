/** The label of a namespace that says how the lab's cluster treats its NetworkPolicies. */
export const ENFORCEMENT_LABEL = "lab.execenv/network-policies";

/**
 * - `drop`, the default: forbidden packets vanish, as with Calico and Cilium.
 * - `reject`: they are answered with an error, as with kube-router.
 * - `late`: as `drop`, but a pod is unrestricted for its first {@link LATE_MS}.
 * - `ignore`: policies are accepted and have no effect, as with Flannel.
 */
export type Enforcement = "drop" | "reject" | "late" | "ignore";

/** How long a pod in a `late` namespace is unrestricted, counted from when its status shows its address. */
export const LATE_MS = 4000;
