import { randomUUID } from "node:crypto";
import { ENFORCEMENT_LABEL, IMAGES, labCluster, needs, publishImage, startProxy } from "@execenv/lab";
import { beforeEach, expect, onTestFinished, test } from "vitest";
import { kubectl } from "./clients.ts";

const admin = (...args) => kubectl(labCluster().adminKubeconfig, args);
const eventually = (read) => expect.poll(read, { timeout: 50_000, interval: 500 });
const field = async (object, path, ...flags) =>
  (await admin("get", object, `--output=jsonpath={${path}}`, ...flags)).stdout;
const newName = () => `lab-${randomUUID()}`;

async function startPod(image) {
  const name = newName();
  onTestFinished(() => admin("delete", "pod", name, "--now", "--wait=false"));
  expect(await kubectl(labCluster().kubeconfig, ["run", name, `--image=${image}`, "--", "sleep", "100"])).toMatchObject(
    { exitCode: 0 },
  );
  return `pod/${name}`;
}

beforeEach((context) => needs(context, "own-k8s"));

test("the lanes' account can start a pod and run a command in it, also through a proxy, but not read secrets", async () => {
  const { kubeconfig, kubeconfigVia, port } = labCluster();
  const pod = await startPod(IMAGES.gnu);
  await eventually(() => field(pod, ".status.phase")).toBe("Running");
  await using proxy = await startProxy({ port });
  expect(await kubectl(kubeconfigVia(proxy.port), ["exec", pod, "--", "id", "-un"])).toMatchObject({ stdout: "lab\n" });
  expect(proxy.connections).toBeGreaterThan(0);
  expect((await kubectl(kubeconfig, ["get", "secrets"])).stderr).toContain(
    '"system:serviceaccount:sandboxes:execenv" cannot',
  );
});

test("the kubelet pulls a published image, and says why it cannot pull a private or a cut one", async () => {
  const [open, closed, cut] = await Promise.all(
    [{}, { private: true }, { cut: true }].map(async (options) => startPod((await publishImage(options)).image)),
  );
  const reason = (pod) => field(pod, ".status.containerStatuses[0].state.waiting.message");
  await eventually(() => field(open, ".status.phase")).toBe("Running");
  await eventually(() => reason(closed)).toContain("401 Unauthorized");
  await eventually(() => reason(cut)).toContain("unexpected EOF");
});

test("a new namespace gets a service account and counts its quota, and can be deleted", async () => {
  const name = newName();
  await admin("create", "namespace", name);
  await admin("create", "quota", "few", "--hard=pods=1", `--namespace=${name}`);
  await eventually(() => field("quota/few", ".status.used.pods", `--namespace=${name}`)).toBe("0");
  await eventually(() => field("serviceaccount/default", ".metadata.name", `--namespace=${name}`)).toBe("default");
  expect(await admin("delete", "namespace", name)).toMatchObject({ exitCode: 0 });
});

test("an evicted pod goes, and what it owns is collected", async () => {
  const pod = await startPod(IMAGES.busybox);
  const name = pod.slice("pod/".length);
  const owner = { apiVersion: "v1", kind: "Pod", name, uid: await field(pod, ".metadata.uid") };
  await admin("create", "configmap", name);
  await admin("patch", "configmap", name, "--patch", JSON.stringify({ metadata: { ownerReferences: [owner] } }));
  expect(await field(`configmap/${name}`, ".metadata.ownerReferences[0].uid")).toBe(owner.uid);

  const eviction = {
    apiVersion: "policy/v1",
    kind: "Eviction",
    metadata: { name },
    deleteOptions: { gracePeriodSeconds: 0 },
  };
  const path = `/api/v1/namespaces/sandboxes/pods/${name}/eviction`;
  const evicted = await kubectl(
    labCluster().adminKubeconfig,
    ["create", "--raw", path, "--filename=-"],
    JSON.stringify(eviction),
  );
  expect(evicted).toMatchObject({ exitCode: 0 });
  await eventually(async () => (await admin("get", "configmap", name)).stderr).toContain("NotFound");
});

test("a NetworkPolicy cuts a pod off, until its namespace is told to ignore policies", async () => {
  const name = newName();
  const namespace = `--namespace=${name}`;
  await admin("create", "namespace", name);
  onTestFinished(() => admin("delete", "namespace", name, "--wait=false"));
  await eventually(() => field("serviceaccount/default", ".metadata.name", namespace)).toBe("default");
  const policy = { apiVersion: "networking.k8s.io/v1", kind: "NetworkPolicy", metadata: { name }, spec: {} };
  await kubectl(labCluster().adminKubeconfig, ["create", namespace, "--filename=-"], JSON.stringify(policy));
  await admin("run", "server", namespace, `--image=${IMAGES.busybox}`, "--", "nc", "-ll", "-p", "80", "-e", "true");
  const client = await startPod(IMAGES.busybox);
  await eventually(() => field(client, ".status.phase")).toBe("Running");
  await eventually(() => field("pod/server", ".status.phase", namespace)).toBe("Running");
  const address = await field("pod/server", ".status.podIP", namespace);
  const dial = () => admin("exec", client, "--", "nc", "-w", "1", address, "80");

  await eventually(async () => (await dial()).stderr).toContain("timed out");
  await admin("label", "namespace", name, `${ENFORCEMENT_LABEL}=ignore`);
  await eventually(async () => (await dial()).exitCode).toBe(0);
});
