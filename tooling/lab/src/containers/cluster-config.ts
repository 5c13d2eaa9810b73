import { INSIDE } from "../boxes/daemon-box.ts";
import { LOOPBACK } from "../network/loopback.ts";
import { PAUSE_IMAGE } from "./image-names.ts";
import { kubeconfigFor } from "./kubeconfig.ts";

export const API_PORT = 6443;
/** `shell/k8s.sh` gives the box's loopback interface this address. */
export const NODE_IP = "10.213.0.1";
const CERTIFICATE = `${INSIDE}/config/tls.crt`;

const CONTAINERD = `version = 2
disabled_plugins = ["io.containerd.internal.v1.opt"] # it would make /opt/containerd
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "${PAUSE_IMAGE}"
restrict_oom_score_adj = true # a lower score needs CAP_SYS_RESOURCE, which root may lack
disable_apparmor = true
stats_collect_period = 60
cni = { bin_dir = "${INSIDE}/debian/usr/lib/cni", conf_dir = "${INSIDE}/config/cni" }
`;

const POD_NETWORK = {
  cniVersion: "1.0.0",
  name: "lab",
  plugins: [{ type: "bridge", bridge: "cni0", isGateway: true, ipam: { type: "host-local", subnet: "10.213.1.0/24" } }],
};

const KUBELET = {
  apiVersion: "kubelet.config.k8s.io/v1beta1",
  kind: "KubeletConfiguration",
  containerRuntimeEndpoint: "unix:///run/containerd/containerd.sock",
  tlsCertFile: CERTIFICATE,
  tlsPrivateKeyFile: `${INSIDE}/config/tls.key`,
  authentication: { x509: { clientCAFile: CERTIFICATE } },
  authorization: { mode: "AlwaysAllow" },
  // These turn off features that the machine may lack, or that would change the machine's own settings.
  failSwapOn: false,
  makeIPTablesUtilChains: false,
  resolvConf: "",
  oomScoreAdj: 0,
  volumePluginDir: `${INSIDE}/volume-plugins`,
  // A full disk must not evict pods, nor collect images that cannot be pulled again.
  imageGCHighThresholdPercent: 100,
  evictionHard: { "memory.available": "100Mi" },
  // High limits, so that parallel tests are not throttled.
  kubeAPIQPS: 1000,
  kubeAPIBurst: 1000,
  eventRecordQPS: 1000,
  eventBurst: 1000,
  registryPullQPS: 0,
  serializeImagePulls: false,
  maxPods: 250,
};

/** The files of the k8s box's `config`. */
export function clusterConfig(adminToken: string): Record<string, string | object> {
  const cluster = { server: `https://${LOOPBACK}:${API_PORT}`, "certificate-authority": CERTIFICATE };
  return {
    "containerd.toml": CONTAINERD,
    "cni/lab.conflist": POD_NETWORK,
    "kubelet.yaml": KUBELET,
    "tokens.csv": `${adminToken},admin,admin,system:masters\n`,
    kubeconfig: kubeconfigFor(cluster, adminToken, "default"),
  };
}
