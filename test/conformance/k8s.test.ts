import { execFile } from "node:child_process";
import { randomUUID } from "node:crypto";
import { promisify } from "node:util";
import { labCluster } from "@execenv/lab";
import { registerSandboxes } from "./sandboxes.ts";

registerSandboxes("k8s", {
  attachTo: ({ pod }) => ({ pod }),
  async remove({ pod }) {
    const { kubectl, adminKubeconfig, namespace } = labCluster();
    await promisify(execFile)(kubectl, ["--kubeconfig", adminKubeconfig, "-n", namespace, "delete", "pod", pod]);
  },
  address: () => labCluster().port,
  via: (port) => ({ kubeconfig: labCluster().kubeconfigVia(port) }),
  canSuspend: false,
  lockedDown: {
    readOnlyRoot: true,
    podTemplate: {
      spec: {
        // A pod cannot ask for noexec, but gets it from the node's folder.
        volumes: [
          ...["workspace", "tmp"].map((name) => ({ name, hostPath: { path: "/run/noexec" } })),
          { name: "small", emptyDir: { medium: "Memory", sizeLimit: "1Mi" } },
        ],
        containers: [
          {
            name: "sandbox",
            volumeMounts: [
              ...["/workspace", "/tmp"].map((mountPath) => ({ mountPath, subPath: randomUUID() })),
              { name: "small", mountPath: "/small" },
            ],
          },
        ],
      },
    },
  },
});
