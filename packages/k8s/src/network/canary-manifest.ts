import { OUR_LABELS, SANDBOX_LABEL } from "@execenv/posix/sandbox";
import type { V1Pod, V1ResourceRequirements } from "@kubernetes/client-node";
import type { Sandbox } from "../pod/manifest.ts";
import { CONTAINER } from "../pod/template.ts";
import { ownedBy, selectorOf } from "./policies.ts";

/** The fields that the canary copies from the sandbox's pod, because they affect admission and scheduling. */
const INHERITED_FIELDS = [
  "activeDeadlineSeconds",
  "hostUsers",
  "imagePullSecrets",
  "nodeName",
  "nodeSelector",
  "priorityClassName",
  "runtimeClassName",
  "schedulerName",
  "securityContext",
  "serviceAccountName",
  "tolerations",
] as const;

const SMALL_RESOURCES = { requests: { cpu: "10m", memory: "32Mi" }, limits: { cpu: "100m", memory: "128Mi" } };

export function canaryNameOf(podName: string): string {
  return `${podName}-canary`;
}

/** The canary's name and labels: the pod's labels, which admission may require, except those that `ps` lists by. */
export function canaryIdentity({ metadata }: V1Pod): Sandbox {
  const name = canaryNameOf(metadata?.name ?? "");
  const labels = Object.entries(metadata?.labels ?? {}).filter(([key]) => !Object.hasOwn(OUR_LABELS, key));
  return { name, labels: { ...Object.fromEntries(labels), [SANDBOX_LABEL]: name } };
}

export interface CanaryPlan {
  /** The manifest that was sent to create the sandbox's pod. */
  manifest: V1Pod;
  /** The sandbox's pod as the cluster returned it, with its uid. */
  owner: V1Pod;
  command: string[];
  /** Whether to request the same CPU and memory as the sandbox. Needed if a LimitRange rejects smaller amounts. */
  isFullSize: boolean;
}

/** The canary's pod. It copies the sandbox's image and settings to be admitted, and is deleted with the sandbox. */
export function canaryManifest({ manifest, owner, command, isFullSize }: CanaryPlan): object {
  const { spec, metadata } = manifest;
  const sandbox = spec?.containers.find(({ name }) => name === CONTAINER);
  const container = {
    name: CONTAINER,
    image: sandbox?.image,
    imagePullPolicy: sandbox?.imagePullPolicy === "Never" ? "Never" : "IfNotPresent",
    command,
    env: sandbox?.env?.filter(({ name, value }) => name === "PATH" && value),
    resources: resourcesOf(sandbox?.resources, isFullSize),
    securityContext: sandbox?.securityContext,
  };
  // Drop per-container annotations, which may name containers that the canary does not have.
  const annotations = Object.entries(metadata?.annotations ?? {}).filter(([key]) => !key.startsWith("container."));
  // Prefer the sandbox's node, which already has the image.
  const sameNodeAsSandbox = { labelSelector: selectorOf(metadata?.name ?? ""), topologyKey: "kubernetes.io/hostname" };
  return {
    apiVersion: "v1",
    kind: "Pod",
    metadata: {
      ...canaryIdentity(manifest),
      annotations: Object.fromEntries(annotations),
      ownerReferences: ownedBy(owner),
    },
    spec: {
      ...Object.fromEntries(INHERITED_FIELDS.map((field) => [field, spec?.[field]])),
      containers: [container],
      affinity: {
        nodeAffinity: spec?.affinity?.nodeAffinity,
        podAffinity: {
          preferredDuringSchedulingIgnoredDuringExecution: [{ weight: 100, podAffinityTerm: sameNodeAsSandbox }],
        },
      },
      // The canary never becomes ready, so a Service that selects the sandbox's labels sends it no traffic.
      readinessGates: [{ conditionType: "execenv.canary/never" }],
      restartPolicy: "Never",
      // Free the canary's share of a quota as soon as it is deleted.
      terminationGracePeriodSeconds: 0,
      automountServiceAccountToken: false,
      enableServiceLinks: false,
    },
  };
}

/** Sets CPU and memory only if the sandbox does, since a quota may require them. GPUs are never copied. */
function resourcesOf(sandbox: V1ResourceRequirements | undefined, isFullSize: boolean): object {
  const amounts = (kind: "requests" | "limits"): object =>
    Object.fromEntries(
      (["cpu", "memory"] as const).map((name) => {
        // If only a limit is set, Kubernetes uses it as the request too.
        const stated = sandbox?.[kind]?.[name] ?? sandbox?.limits?.[name];
        return [name, stated && (isFullSize ? stated : SMALL_RESOURCES[kind][name])];
      }),
    );
  return { requests: amounts("requests"), limits: amounts("limits") };
}
