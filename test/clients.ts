// The lab's back ends as their owner sees them, with no part of execenv in between.
import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { labCluster, labDocker, labE2b } from "@execenv/lab";
import Docker from "dockerode";

export const dockerSocket = () => labDocker().dockerHost.slice("unix://".length);

export const docker = () => new Docker({ socketPath: dockerSocket() });

export async function kubectl(...args) {
  const { kubectl, adminKubeconfig, namespace } = labCluster();
  return (await promisify(execFile)(kubectl, ["--kubeconfig", adminKubeconfig, "-n", namespace, ...args])).stdout;
}

export function e2bAccess() {
  const { apiKey, apiUrl, sandboxUrl } = labE2b();
  return { apiKey, apiUrl, sandboxUrl, debug: false };
}
