import type { V1Pod } from "@kubernetes/client-node";
import type { Api, Request } from "../cluster/api.ts";

export interface PodName {
  namespace: string;
  name: string;
}

/** One running container. `uid` and `containerId` change if the pod is recreated or the container restarts. */
export interface Target extends PodName {
  uid: string;
  container: string;
  containerId: string;
}

export function podsPath(namespace: string): string {
  return `/api/v1/namespaces/${namespace}/pods`;
}

export function podPath({ namespace, name }: PodName): string {
  return `${podsPath(namespace)}/${name}`;
}

export function describePod({ namespace, name }: PodName): string {
  return `pod ${namespace}/${name}`;
}

/** Resolves to `undefined` if the pod is not found. */
export function readPod(
  api: Api,
  pod: PodName,
  limits: Pick<Request, "abortSignal" | "timeoutMs">,
): Promise<V1Pod | undefined> {
  return api.find({ action: `read ${describePod(pod)}`, path: podPath(pod), ...limits });
}
