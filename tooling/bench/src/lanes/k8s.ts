import { PassThrough, Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import { unwrap } from "@execenv/core";
import { createK8sEnv } from "@execenv/k8s";
import { labCluster } from "@execenv/lab";
import { CoreV1Api, KubeConfig, Exec as PodExec, type V1Pod, type V1Status, Watch } from "@kubernetes/client-node";
import type { SandboxKind } from "../benchmarks/creation.ts";
import { clientByExec, type Exec } from "./client.ts";
import type { Lane } from "./lane.ts";

/** Input is sent in chunks, as from a file. The SDK makes each a message, and the server refuses one over 32 MiB. */
const CHUNK_BYTES = 64 * 1024;

function sdk(kubeconfig: string = labCluster().kubeconfig): KubeConfig {
  const config = new KubeConfig();
  config.loadFromFile(kubeconfig);
  return config;
}

function* chunksOf(content: Buffer): Generator<Buffer> {
  for (let start = 0; start < content.length; start += CHUNK_BYTES) yield content.subarray(start, start + CHUNK_BYTES);
}

function execIn(config: KubeConfig, namespace: string, pod: string): Exec {
  return async (argv, content) => {
    const [out, err] = [new PassThrough(), new PassThrough()];
    const stdin = content ? Readable.from(chunksOf(content)) : null;
    const ended = new Promise<V1Status>((resolve, reject) => {
      new PodExec(config)
        .exec(namespace, pod, "sandbox", argv, out, err, stdin, false, resolve)
        .then((socket) => socket.on("close", () => reject(new Error("The exec closed with no status."))), reject);
    });
    const [{ status, message }, stdout, stderr] = await Promise.all([ended, buffer(out), buffer(err)]);
    return { exitCode: status === "Success" ? 0 : message, stdout, stderr };
  };
}

async function untilRunning(config: KubeConfig, { metadata = {} }: V1Pod): Promise<void> {
  const query = { fieldSelector: `metadata.name=${metadata.name}`, resourceVersion: metadata.resourceVersion };
  let watching: Promise<AbortController> | undefined;
  await new Promise<void>((resolve, reject) => {
    const onEvent = (_type: string, pod: V1Pod) => pod.status?.phase === "Running" && resolve();
    watching = new Watch(config).watch(`/api/v1/namespaces/${metadata.namespace}/pods`, query, onEvent, reject);
  });
  (await watching)?.abort();
}

/** The API has no calls for files, and each exec is a WebSocket of its own, so there is nothing to tune. */
export const k8s: Lane = {
  name: "k8s",
  async open(rig, route) {
    const cluster = labCluster();
    const kubeconfig =
      route === "delayed" ? cluster.kubeconfigVia(await rig.behindDelay(cluster.port)) : cluster.kubeconfig;
    const env = await rig.connected(createK8sEnv({ kubeconfig, image: cluster.images.gnu }));
    const { namespace, pod } = unwrap(await env.connect());
    const client = clientByExec(execIn(sdk(kubeconfig), namespace as string, pod as string));
    return { env, usual: { name: "client-node, an exec a call", client } };
  },
};

export const pods: SandboxKind = {
  lane: "k8s",
  peer: "client-node, with a watch",
  createEnv: () => createK8sEnv({ kubeconfig: labCluster().kubeconfig, image: labCluster().images.gnu }),
  async createBare() {
    const { namespace, images } = labCluster();
    const config = sdk();
    const api = config.makeApiClient(CoreV1Api);
    const containers = [{ name: "sandbox", image: images.gnu, command: ["sleep", "600"] }];
    const body = { metadata: { generateName: "bare-" }, spec: { containers, terminationGracePeriodSeconds: 1 } };
    const pod = await api.createNamespacedPod({ namespace, body });
    const name = pod.metadata?.name ?? "";
    await untilRunning(config, pod);
    return { exec: execIn(config, namespace, name), remove: () => api.deleteNamespacedPod({ namespace, name }) };
  },
};
