import { randomBytes } from "node:crypto";
import { existsSync, readFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { parse } from "yaml";
import { cgroupObstacle } from "../boxes/cgroups.ts";
import { routeInto, startHelper } from "../boxes/daemon-box.ts";
import { USER } from "../boxes/root-tree.ts";
import { createAccount, NAMESPACE } from "../containers/cluster-account.ts";
import { API_PORT, clusterConfig } from "../containers/cluster-config.ts";
import { borrowedImages, IMAGES, type LaneImages } from "../containers/image-names.ts";
import { type Kubeconfig, kubeconfigFor, saveKubeconfig } from "../containers/kubeconfig.ts";
import { installRuntime, startRuntimeBox } from "../containers/runtime-box.ts";
import { labFolder } from "../folders.ts";
import { LOOPBACK } from "../network/loopback.ts";
import { condaObstacle, installConda } from "../programs/conda.ts";
import { programFolder } from "../programs/program-folder.ts";
import { variablesOf } from "../state/records.ts";
import { requireProgram } from "../system/machine.ts";
import type { BackEnd, BackEndAccess } from "./back-end.ts";

/** The cluster that is up. */
export interface LabCluster {
  /** The path of a kubeconfig whose account has only the rights in `packages/k8s/rbac.yaml`. */
  kubeconfig: string;
  /** The path of a kubeconfig for an administrator. */
  adminKubeconfig: string;
  namespace: string;
  kubectl: string;
  images: LaneImages;
  /** The API server's port, for `startProxy`. Only the lab's own cluster is sure to be on loopback. */
  port: number;
  /** Gives the path of a kubeconfig like `kubeconfig`, but for another port on loopback, such as a proxy's. */
  kubeconfigVia: (port: number) => string;
}

// From 1.35 on, a kubelet refuses cgroup v1 by default.
const KUBERNETES = ["kubernetes-server=1.34.3", "kubernetes-client=1.34.3"];

const install = () => Promise.all([installConda(KUBERNETES), installRuntime()]);

export const k8s: BackEnd = {
  lanes: ["k8s", "k8s-busybox"],
  obstacle: () => cgroupObstacle() ?? condaObstacle(KUBERNETES),
  install,
  async start(onBox) {
    const [conda, debian] = await install();
    const token = randomBytes(16).toString("hex");
    const box = await startRuntimeBox("k8s", { programs: { conda }, config: clusterConfig(token) }, onBox);
    await startHelper(box, "network-policies", [box.id.folder, debian, labFolder("logs/k8s/network-policies.log")]);
    const cluster = {
      server: `https://${LOOPBACK}:${await routeInto(box, API_PORT)}`,
      "certificate-authority-data": readFileSync(join(box.id.folder, "config/tls.crt"), "base64"),
    };
    const adminKubeconfig = saveKubeconfig("admin-kubeconfig", kubeconfigFor(cluster, token, NAMESPACE));
    return accessFor(join(conda, "kubectl"), adminKubeconfig, IMAGES);
  },
  borrowing: {
    variable: "EXECENV_LAB_KUBECONFIG",
    async start(path) {
      if (existsSync(path)) return accessFor(anyKubectl(), resolve(path), borrowedImages());
      throw new Error(
        `EXECENV_LAB_KUBECONFIG must be the path of one file, but ${JSON.stringify(path)} does not exist.`,
      );
    },
  },
};

async function accessFor(kubectl: string, adminKubeconfig: string, images: LaneImages): Promise<BackEndAccess> {
  const kubeconfig = await createAccount(kubectl, adminKubeconfig);
  const lane = (image: string) => ({ type: "k8s", options: { image, kubeconfig, cwd: USER.cwd } });
  return {
    lanes: { k8s: lane(images.gnu), "k8s-busybox": lane(images.busybox) },
    variables: {
      KUBECONFIG: kubeconfig,
      LAB_ADMIN_KUBECONFIG: adminKubeconfig,
      LAB_KUBECTL: kubectl,
      LAB_K8S_IMAGE_GNU: images.gnu,
      LAB_K8S_IMAGE_BUSYBOX: images.busybox,
    },
  };
}

/** The path of the lab's kubectl if that has been downloaded, or else of the machine's. */
function anyKubectl(): string {
  const fetched = join(programFolder(KUBERNETES), "bin/kubectl");
  return existsSync(fetched) ? fetched : requireProgram("kubectl");
}

/** A test must first call `needs(context, "k8s")`. */
export function labCluster(): LabCluster {
  const variable = variablesOf("k8s");
  const kubeconfig = variable("KUBECONFIG");
  const content = parse(readFileSync(kubeconfig, "utf8")) as Kubeconfig;
  const [{ name, cluster }] = content.clusters;
  return {
    kubeconfig,
    adminKubeconfig: variable("LAB_ADMIN_KUBECONFIG"),
    namespace: NAMESPACE,
    kubectl: variable("LAB_KUBECTL"),
    images: { gnu: variable("LAB_K8S_IMAGE_GNU"), busybox: variable("LAB_K8S_IMAGE_BUSYBOX") },
    port: Number(new URL(cluster.server).port || 443),
    kubeconfigVia(port) {
      const proxied = { ...cluster, server: `https://${LOOPBACK}:${port}` };
      return saveKubeconfig(`kubeconfig-${port}`, { ...content, clusters: [{ name, cluster: proxied }] });
    },
  };
}
