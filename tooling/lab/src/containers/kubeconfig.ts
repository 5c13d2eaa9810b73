/** A kubeconfig's entry for a cluster. */
export interface ClusterEntry {
  server: string;
  [setting: string]: unknown;
}

export interface Kubeconfig {
  clusters: [{ name: string; cluster: ClusterEntry }];
  [section: string]: unknown;
}

export function kubeconfigFor(cluster: ClusterEntry, token: string, namespace: string): Kubeconfig {
  return {
    apiVersion: "v1",
    kind: "Config",
    "current-context": "lab",
    clusters: [{ name: "lab", cluster }],
    users: [{ name: "lab", user: { token } }],
    contexts: [{ name: "lab", context: { cluster: "lab", user: "lab", namespace } }],
  };
}
