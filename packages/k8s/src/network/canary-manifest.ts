import { OUR_LABELS, SANDBOX_LABEL } from "@execenv/posix/sandbox";
import type { V1Pod, V1ResourceRequirements } from "@kubernetes/client-node";
import type { Sandbox } from "../pod/manifest.ts";
import { CONTAINER } from "../pod/template.ts";
import { ownedBy, selectorOf } from "./policies.ts";

/** What the cluster judged when it admitted and placed the sandbox's pod. Volumes, variables and sidecars stay behind. */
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

/** It has the pod's labels, which an admission rule may demand, but not those by which `ps` finds sandboxes. */
export function canaryIdentity({ metadata }: V1Pod): Sandbox {
  const name = canaryNameOf(metadata?.name ?? "");
  const labels = Object.entries(metadata?.labels ?? {}).filter(([key]) => !Object.hasOwn(OUR_LABELS, key));
  return { name, labels: { ...Object.fromEntries(labels), [SANDBOX_LABEL]: name } };
}

export interface CanaryPlan {
  /** The sandbox's pod as we asked for it. */
  manifest: V1Pod;
  /** That pod as the cluster made it. */
  owner: V1Pod;
  command: string[];
  /** Whether to ask for as much CPU and memory as the sandbox, where a LimitRange refuses less. */
  isFullSize: boolean;
}

/** A pod of the sandbox's image that is admitted wherever the sandbox is, and that the cluster removes with it. */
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
  // These name containers that the canary may not have.
  const annotations = Object.entries(metadata?.annotations ?? {}).filter(([key]) => !key.startsWith("container."));
  // The sandbox's node has the image already.
  const besideSandbox = { labelSelector: selectorOf(metadata?.name ?? ""), topologyKey: "kubernetes.io/hostname" };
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
          preferredDuringSchedulingIgnoredDuringExecution: [{ weight: 100, podAffinityTerm: besideSandbox }],
        },
      },
      // It never becomes ready, so a Service that selects the sandbox's labels sends it nothing.
      readinessGates: [{ conditionType: "execenv.canary/never" }],
      restartPolicy: "Never",
      // Its share of a quota is free as soon as it is deleted.
      terminationGracePeriodSeconds: 0,
      automountServiceAccountToken: false,
      enableServiceLinks: false,
    },
  };
}

/** States CPU and memory where the sandbox does, since a quota may demand them. It never asks for a device. */
function resourcesOf(sandbox: V1ResourceRequirements | undefined, isFullSize: boolean): object {
  const amounts = (kind: "requests" | "limits"): object =>
    Object.fromEntries(
      (["cpu", "memory"] as const).map((name) => {
        // A limit without a request is the request too.
        const stated = sandbox?.[kind]?.[name] ?? sandbox?.limits?.[name];
        return [name, stated && (isFullSize ? stated : SMALL_RESOURCES[kind][name])];
      }),
    );
  return { requests: amounts("requests"), limits: amounts("limits") };
}
