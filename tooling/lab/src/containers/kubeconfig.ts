import { join } from "node:path";
import { stringify } from "yaml";
import { privateFolder, writePrivately } from "../state/records.ts";

/** A kubeconfig's entry for a cluster. */
interface ClusterEntry {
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

/** Writes a kubeconfig and returns its path. The file is deleted when the cluster is stopped. */
export function saveKubeconfig(name: string, kubeconfig: Kubeconfig): string {
  const file = join(privateFolder("k8s"), name);
  writePrivately(file, stringify(kubeconfig, { lineWidth: 0 }));
  return file;
}
