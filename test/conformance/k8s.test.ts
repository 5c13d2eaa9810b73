import { randomUUID } from "node:crypto";
import { labCluster } from "@execenv/lab";
import { kubectl } from "../clients.ts";
import { registerSandboxes } from "./sandboxes.ts";

registerSandboxes("k8s", {
  attachTo: ({ pod }) => ({ pod }),
  remove: ({ pod }) => kubectl("delete", "pod", pod),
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
