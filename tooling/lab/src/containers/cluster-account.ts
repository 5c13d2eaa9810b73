import { join } from "node:path";
import { checkout } from "../folders.ts";
import { privateFolder } from "../state/records.ts";
import { run } from "../system/machine.ts";
import { waitUntil } from "../system/wait.ts";
import { type Kubeconfig, kubeconfigFor, saveKubeconfig } from "./kubeconfig.ts";

export const NAMESPACE = "sandboxes";
const ACCOUNT = "execenv";
// kubectl is run in this folder and given a relative path, because it splits a path at its commas.
const MANIFEST_FOLDER = join(checkout, "packages/k8s");

/** Makes the namespace, applies the RBAC manifest that the product ships, and gives the path of its account's kubeconfig. */
export async function createAccount(kubectl: string, adminKubeconfig: string): Promise<string> {
  const cache = join(privateFolder("k8s"), "cache");
  const common = [`--kubeconfig=${adminKubeconfig}`, `--cache-dir=${cache}`, `--namespace=${NAMESPACE}`];
  const admin = (...args: string[]) => run(kubectl, [...common, "--request-timeout=20s", ...args], MANIFEST_FOLDER);

  if (!(await admin("get", "namespace", NAMESPACE, "--ignore-not-found")))
    await admin("create", "namespace", NAMESPACE);
  await admin("apply", "--validate=false", "--filename=rbac.yaml");
  // The API server refuses pods until a controller has created the namespace's default service account.
  await waitUntil(
    "the default service account",
    async () => (await admin("get", "serviceaccount/default", "--ignore-not-found")) !== "",
  );

  const token = (await admin("create", "token", ACCOUNT, "--duration=720h")).trim();
  const view = await admin("config", "view", "--minify", "--flatten", "--output=json");
  const { clusters } = JSON.parse(view) as Kubeconfig;
  return saveKubeconfig("kubeconfig", kubeconfigFor(clusters[0].cluster, token, NAMESPACE));
}
