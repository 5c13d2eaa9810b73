// Direct clients for the lab's back ends, so that tests can check them without going through execenv.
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
