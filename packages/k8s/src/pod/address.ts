import type { V1Pod } from "@kubernetes/client-node";
import type { Api, Request } from "../cluster/api.ts";

export interface PodName {
  namespace: string;
  name: string;
}

/** One run of one container. */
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

/** `undefined` if the cluster says that there is none. */
export function readPod(
  api: Api,
  pod: PodName,
  limits: Pick<Request, "abortSignal" | "limitMs">,
): Promise<V1Pod | undefined> {
  return api.find({ action: `read ${describePod(pod)}`, path: podPath(pod), ...limits });
}
