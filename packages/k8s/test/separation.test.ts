import { unwrap } from "@execenv/core";
import { describe, expect, test, vi } from "vitest";
import { failureOf, isolate, ownNamespace, SOON, sandbox, stdoutOf } from "./fixtures.ts";
import { startGateway } from "./gateway.ts";
import {
  addPolicy,
  addQuota,
  bystander,
  HELD_BACK,
  reaches,
  rulesWithPolicyVerbs,
  saying,
  serving,
} from "./network-fixtures.ts";

isolate();

/** The cluster applies a policy a moment after it has accepted it. */
const comesToRefuse = (to, from) => vi.waitFor(async () => expect(await reaches(from, to)).toBe(false), SOON);

/** The rules of the policy that a pod gets. */
async function ingressRules(context, options) {
  const { env, objects } = sandbox(context, { ...options, podTemplate: HELD_BACK });
  void env.connect();
  const policy = await vi.waitUntil(async () => (await objects())[1], SOON);
  expect(policy.spec.policyTypes).toEqual(["Ingress"]);
  return policy.spec.ingress ?? [];
}

describe.concurrent("a default pod", () => {
  test("refuses other sandboxes, in any namespace, and keeps its traffic with other pods", async (context) => {
    const [first, second, distant, offline, other] = await Promise.all([
      serving(context),
      serving(context),
      ownNamespace(context).then((namespace) => serving(context, { namespace })),
      serving(context, { network: "none" }),
      bystander(context),
    ]);
    await Promise.all([comesToRefuse(first, second), comesToRefuse(second, first), comesToRefuse(first, distant)]);
    await vi.waitFor(async () => expect(await reaches(other, first)).toBe(true), SOON);
    expect(await reaches(first, other)).toBe(true);
    const withOffline = [reaches(other, offline), reaches(offline, other), reaches(first, offline)];
    expect(await Promise.all(withOffline)).toEqual([false, false, false]);
  });

  test("stays closed under the namespace's own default-deny", async (context) => {
    const namespace = await ownNamespace(context);
    await addPolicy(namespace, { podSelector: {}, policyTypes: ["Ingress"] });
    const [denied, other] = await Promise.all([serving(context, { namespace }), bystander(context)]);
    await comesToRefuse(denied, other);
    expect((await denied.objects())[1].spec.ingress).toBeUndefined();
    expect(await reaches(denied, other)).toBe(true);
  });

  test("admits other pods only if no policy that could restrict it is in sight or hidden", async (context) => {
    const namespace = await ownNamespace(context);
    await addPolicy(namespace, { podSelector: {}, policyTypes: ["Egress"] });
    await addPolicy(namespace, { podSelector: { matchLabels: { team: "a" } }, policyTypes: ["Ingress"] });
    const groups = JSON.stringify({ groups: [{ name: "crd.projectcalico.org" }] });
    const { kubeconfig } = await startGateway(context, {
      onRequest: ({ url }, response) => url === "/apis" && response.end(groups),
    });
    expect(await ingressRules(context, { namespace, labels: { team: "b" } })).toHaveLength(1);
    expect(await ingressRules(context, { namespace, labels: { team: "a" } })).toEqual([]);
    expect(await ingressRules(context, { namespace, kubeconfig })).toEqual([]);
  });

  test("under a role that cannot list policies is still separated, and one without a network is still verified", async (context) => {
    const namespace = await ownNamespace(context, { rules: rulesWithPolicyVerbs(["create", "delete", "patch"]) });
    expect(await ingressRules(context, { namespace })).toEqual([]);
    expect(unwrap(await sandbox(context, { namespace, network: "none" }).env.connect()).offline).toBe(true);
  });

  test("works with a warning where the account may make no policies", async (context) => {
    const namespace = await ownNamespace(context, { rules: rulesWithPolicyVerbs([]) });
    const warnings = [];
    const { env } = sandbox(context, { namespace, logger: { warn: (text) => warnings.push(text) } });
    expect(await stdoutOf(env, "echo ok")).toBe("ok\n");
    expect(warnings).toEqual([saying('verb "create" on "networkpolicies"')]);
  });

  test("is refused when the quota of policies is used up, and works where that quota is zero", async (context) => {
    const [full, none] = await Promise.all([ownNamespace(context), ownNamespace(context)]);
    const resource = "count/networkpolicies.networking.k8s.io";
    await addPolicy(full, { podSelector: {} });
    await Promise.all([addQuota(full, { [resource]: "1" }), addQuota(none, { [resource]: "0" })]);
    expect(await failureOf(context, { namespace: full, podTemplate: HELD_BACK })).toMatchObject({
      reason: "quota",
      retryable: true,
    });
    expect(await stdoutOf(sandbox(context, { namespace: none }).env, "echo ok")).toBe("ok\n");
  });
});
