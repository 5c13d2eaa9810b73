import { randomBytes } from "node:crypto";
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { unwrap } from "@execenv/core";
import { labCluster, unavailable } from "@execenv/lab";
import { loadAllYaml } from "@kubernetes/client-node/dist/yaml.js";
import { afterAll, beforeAll, beforeEach, expect, vi } from "vitest";
import { Api } from "../src/cluster/api.ts";
import { findAccess } from "../src/cluster/kubeconfig.ts";
import { createK8sEnv } from "../src/index.ts";

export const SOON = { timeout: 40_000, interval: 100 };

/** Hides the machine's own kubeconfig and account, so that no test reaches a cluster which it did not name. */
export function isolate({ needs = "own-k8s" } = {}) {
  let home;
  // Several files start pods on the one node. More tests at once would only make each of them slower.
  vi.setConfig({ maxConcurrency: 4, testTimeout: 120_000 });
  beforeAll(() => {
    home = mkdtempSync(join(tmpdir(), "execenv-k8s-"));
    vi.stubEnv("HOME", home);
    for (const name of ["KUBECONFIG", "KUBERNETES_SERVICE_HOST", "KUBERNETES_SERVICE_PORT"])
      vi.stubEnv(name, undefined);
  });
  beforeEach((context) => {
    const reason = needs && unavailable(needs);
    if (reason) context.skip(reason);
  });
  afterAll(() => rmSync(home, { recursive: true }));
}

export const unique = () => `test-${randomBytes(5).toString("hex")}`;

/** Writes a file below the tests' home. */
export function write(path, content, mode = 0o600) {
  const file = join(process.env.HOME, path);
  mkdirSync(dirname(file), { recursive: true });
  writeFileSync(file, typeof content === "string" ? content : JSON.stringify(content), { mode });
  return file;
}

/** The `cluster` and `user` of the lab's minimal account. */
export const account = (): Promise<{ cluster: Record<string, string>; user: Record<string, string> }> =>
  findAccess({ kubeconfig: labCluster().kubeconfig });

export const configOf = (cluster, user, name = "lab") => ({
  apiVersion: "v1",
  kind: "Config",
  "current-context": name,
  clusters: [{ name, cluster }],
  users: [{ name, user }],
  contexts: [{ name, context: { cluster: name, user: name } }],
});

/** A request with all rights, to set a scene or to look at it. */
export async function admin(method, path, body) {
  const api = new Api(await findAccess({ kubeconfig: labCluster().adminKubeconfig }), 5000);
  return api.call({ action: `${method} ${path}`, method, path, body }).finally(() => api.close());
}

export const inCore = (rest, namespace = "sandboxes") => `/api/v1/namespaces/${namespace}/${rest}`;
export const inGroup = (group, rest, namespace = "sandboxes") => `/apis/${group}/v1/namespaces/${namespace}/${rest}`;

/** The pods and network policies that have this owner. */
async function ownedBy(owner, namespace) {
  const query = `?labelSelector=execenv.owner=${owner}`;
  const paths = [inCore("pods", namespace), inGroup("networking.k8s.io", "networkpolicies", namespace)];
  return (await Promise.all(paths.map((path) => admin("GET", path + query)))).flatMap(({ kind, items }) =>
    items.map((item) => ({ ...item, kind: kind.replace(/List$/, "") })),
  );
}

/** An env under the minimal account. `objects` gives what it has in the cluster. */
export function sandbox({ onTestFinished }, options = {}) {
  const { kubeconfig, images } = labCluster();
  const owner = unique();
  const own = options.pod ? {} : { image: images.busybox, labels: { "execenv.owner": owner, ...options.labels } };
  const env = createK8sEnv({ kubeconfig, ...own, ...options, ...(own.labels && { labels: own.labels }) });
  onTestFinished(() => env.destroy());
  const objects = () => ownedBy(owner, options.namespace);
  return { env, objects, leavesNothing: () => vi.waitFor(async () => expect(await objects()).toEqual([]), SOON) };
}

/** The error of a connect that must fail and leave nothing behind. */
export async function failureOf(context, options) {
  const { env, leavesNothing } = sandbox(context, options);
  const { error } = await env.connect();
  expect(error).toBeDefined();
  await leavesNothing();
  return error;
}

export async function stdoutOf(env, command, options) {
  const { stdout, stderr, exitCode } = unwrap(await env.exec(command, options));
  expect({ stderr, exitCode }).toEqual({ stderr: "", exitCode: 0 });
  return stdout;
}

export const idle = (name, more) => ({
  name,
  image: labCluster().images.busybox,
  command: ["sh", "-c", "trap 'exit 0' TERM; sleep 600 & wait"],
  env: [{ name: "WHICH", value: name }],
  ...more,
});

/** A pod that is not ours. It may not be running yet. */
export async function foreignPod({ onTestFinished }, { name = unique(), namespace, annotations, ...spec } = {}) {
  const pod = {
    metadata: { name, annotations },
    spec: { containers: [idle("main")], terminationGracePeriodSeconds: 1, ...spec },
  };
  await admin("POST", inCore("pods", namespace), pod);
  onTestFinished(() => admin("DELETE", inCore(`pods/${name}`, namespace), { gracePeriodSeconds: 1 }).catch(() => {}));
  return name;
}

export const shippedRules = () =>
  JSON.parse(JSON.stringify(loadAllYaml(readFileSync(new URL("../rbac.yaml", import.meta.url), "utf8"))[1].rules));

/** A new namespace in which the lab's account has `rules`. */
export async function ownNamespace({ onTestFinished }, { rules = shippedRules(), labels } = {}) {
  const name = unique();
  const rbac = "rbac.authorization.k8s.io";
  await admin("POST", "/api/v1/namespaces", { metadata: { name, labels } });
  onTestFinished(() => admin("DELETE", `/api/v1/namespaces/${name}`));
  await admin("POST", inGroup(rbac, "roles", name), { metadata: { name }, rules });
  await admin("POST", inGroup(rbac, "rolebindings", name), {
    metadata: { name },
    roleRef: { apiGroup: rbac, kind: "Role", name },
    subjects: [{ kind: "ServiceAccount", name: "execenv", namespace: "sandboxes" }],
  });
  const [{ apiGroups, resources, verbs }] = rules;
  const resourceAttributes = { namespace: name, group: apiGroups[0], resource: resources[0], verb: verbs[0] };
  const review = { spec: { user: "system:serviceaccount:sandboxes:execenv", resourceAttributes } };
  await vi.waitFor(async () => {
    await admin("GET", inCore("serviceaccounts/default", name));
    expect((await admin("POST", "/apis/authorization.k8s.io/v1/subjectaccessreviews", review)).status.allowed).toBe(
      true,
    );
  }, SOON);
  return name;
}
