import { unwrap } from "@execenv/core";
import { ENFORCEMENT_LABEL, type Enforcement } from "@execenv/lab";
import { expect, vi } from "vitest";
import { admin, foreignPod, inCore, inGroup, ownNamespace, SOON, sandbox, shippedRules, unique } from "./fixtures.ts";

export const saying = (text) => expect.stringContaining(text);

/** A template for a pod that need not run, which spares the node its start. */
export const HELD_BACK = { spec: { schedulingGates: [{ name: "test" }] } };

export const namespaceThat = (context, enforcement: Enforcement) =>
  ownNamespace(context, { labels: { [ENFORCEMENT_LABEL]: enforcement } });

/** The shipped role, with these verbs on network policies. */
export const rulesWithPolicyVerbs = (verbs) =>
  shippedRules().flatMap((rule) =>
    rule.resources[0] === "networkpolicies" ? (verbs.length > 0 ? { ...rule, verbs } : []) : rule,
  );

export const addPolicy = (namespace, spec, name = unique()) =>
  admin("POST", inGroup("networking.k8s.io", "networkpolicies", namespace), { metadata: { name }, spec });

export async function addQuota(namespace, hard) {
  await admin("POST", inCore("resourcequotas", namespace), { metadata: { name: "q" }, spec: { hard } });
  await vi.waitUntil(async () => (await admin("GET", inCore("resourcequotas/q", namespace))).status.used, SOON);
}

export const addressOf = (pod, namespace) =>
  vi.waitUntil(async () => (await admin("GET", inCore(`pods/${pod}`, namespace))).status.podIP, SOON);

/** A command of BusyBox that succeeds if the port accepts a connection. */
export const dialCommand = (address, port = 8080) => `nc -w 2 ${address} ${port} </dev/null`;

export const reaches = async ({ env }, { address, port }) =>
  unwrap(await env.exec(dialCommand(address, port))).exitCode === 0;

/** A connected env whose pod serves port 8080. */
export async function serving(context, options = {}) {
  const made = sandbox(context, options);
  const { pod } = unwrap(await made.env.connect());
  unwrap(await made.env.exec("nc -ll -p 8080 -e true </dev/null >/dev/null 2>&1 &"));
  await vi.waitUntil(() => reaches(made, { address: "127.0.0.1" }), SOON);
  return { ...made, address: await addressOf(pod, options.namespace) };
}

/** A pod that is no sandbox, which no policy selects. */
export const bystander = async (context) => serving(context, { pod: await foreignPod(context) });

/** A gateway's hook that runs `act` while the request that takes the canary out of the pod's policy is held back. */
export function beforeCutOff(act) {
  let patches = 0;
  return async ({ method, url }) => {
    if (method === "PATCH" && ++patches === 2) await act(url.split("/").at(-1));
    return false;
  };
}
