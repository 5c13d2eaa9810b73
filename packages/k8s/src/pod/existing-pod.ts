import { permanentFailure } from "@execenv/core/internal";
import type { Api } from "../cluster/api.ts";
import { describePod, type PodName, readPod } from "./address.ts";
import { DEFAULT_CONTAINER_ANNOTATION } from "./manifest.ts";
import type { PendingPod } from "./readiness.ts";

/** Finds a pod to attach to, and chooses its container as `kubectl exec` does. */
export async function findPod(
  api: Api,
  name: PodName,
  wanted: string | undefined,
  abortSignal: AbortSignal,
): Promise<PendingPod> {
  const pod = await readPod(api, name, { abortSignal });
  const subject = `The ${describePod(name)}`;
  if (!pod) throw permanentFailure("not_found", `${subject} was not found. Check the options "pod" and "namespace".`);
  const { containers = [], initContainers = [], ephemeralContainers = [] } = pod.spec ?? {};
  const names = [...containers, ...initContainers, ...ephemeralContainers].map((container) => container.name);
  const annotated = pod.metadata?.annotations?.[DEFAULT_CONTAINER_ANNOTATION];
  const container = wanted ?? names.find((other) => other === annotated) ?? names[0] ?? "";
  if (names.includes(container)) return { ...name, pod, container };
  throw permanentFailure("not_found", `${subject} has no container "${container}". It has: ${names.join(", ")}.`);
}
