import { setTimeout as sleep } from "node:timers/promises";
import { temporaryFailure } from "@execenv/core/internal";
import { CACHE_LABEL, toBytes } from "@execenv/posix/sandbox";
import type { V1PersistentVolumeClaim } from "@kubernetes/client-node";
import type { Api } from "../cluster/api.ts";
import { statusCodeOf } from "../cluster/error-response.ts";
import type { K8sOptions } from "../options.ts";
import type { PodName } from "./address.ts";

type Signal = AbortSignal | undefined;

const DEFAULT_SIZE = "10Gi";
/** How long to wait for a claim that is being deleted. It exists until the last pod that uses it is gone. */
const DELETION_WAIT_MS = 20_000;
const POLL_MS = 200;

/** Creates the PersistentVolumeClaim of the `cache` option, unless it already exists. */
export async function ensureClaim(
  api: Api,
  namespace: string,
  { name, size = DEFAULT_SIZE, storageClassName }: NonNullable<K8sOptions["cache"]>,
  abortSignal: AbortSignal,
): Promise<void> {
  const subject = describeClaim({ namespace, name });
  const deadline = performance.now() + DELETION_WAIT_MS;
  for (let claim; (claim = await readClaim(api, { namespace, name }, abortSignal)); await sleep(POLL_MS)) {
    if (!claim.metadata?.deletionTimestamp) return;
    if (performance.now() > deadline)
      throw temporaryFailure("cache_busy", `The ${subject} is being deleted, but a pod still uses it.`);
  }
  const resources = { requests: { storage: String(toBytes(size)) } };
  const body = {
    apiVersion: "v1",
    kind: "PersistentVolumeClaim",
    metadata: { name, labels: { [CACHE_LABEL]: name } },
    spec: { accessModes: ["ReadWriteOnce"], storageClassName, resources },
  };
  try {
    await api.call({ action: `create ${subject}`, path: claimsPath(namespace), method: "POST", body, abortSignal });
  } catch (error) {
    if (statusCodeOf(error) !== 409) throw error;
  }
}

/** Deletes a cache's claim. The cluster completes the deletion once no pod uses the claim. */
export async function removeClaim(api: Api, claim: PodName, abortSignal: Signal): Promise<void> {
  const { labels, uid } = (await readClaim(api, claim, abortSignal))?.metadata ?? {};
  if (labels?.[CACHE_LABEL] !== claim.name) return;
  const path = `${claimsPath(claim.namespace)}/${claim.name}`;
  await api.remove({ action: `delete ${describeClaim(claim)}`, path, abortSignal }, uid);
}

function readClaim(api: Api, claim: PodName, abortSignal: Signal): Promise<V1PersistentVolumeClaim | undefined> {
  const path = `${claimsPath(claim.namespace)}/${claim.name}`;
  return api.find({ action: `read ${describeClaim(claim)}`, path, abortSignal });
}

function claimsPath(namespace: string): string {
  return `/api/v1/namespaces/${namespace}/persistentvolumeclaims`;
}

function describeClaim({ namespace, name }: PodName): string {
  return `volume claim ${namespace}/${name}`;
}
