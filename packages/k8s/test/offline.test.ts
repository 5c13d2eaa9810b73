import { unwrap } from "@execenv/core";
import { IMAGES, labCluster } from "@execenv/lab";
import { describe, expect, test } from "vitest";
import { openFleet } from "../src/fleet.ts";
import { CANARY_PORT } from "../src/network/policies.ts";
import { admin, failureOf, inCore, isolate, ownNamespace, sandbox, stdoutOf } from "./fixtures.ts";
import { startGateway } from "./gateway.ts";
import {
  addPolicy,
  addQuota,
  addressOf,
  beforeCutOff,
  bystander,
  dialCommand,
  HELD_BACK,
  namespaceThat,
  reaches,
  saying,
} from "./network-fixtures.ts";

isolate();

const network = "none";
const refusal = (reason, retryable, text) => ({
  code: "connect_failed",
  reason,
  retryable,
  message: expect.stringMatching(new RegExp(`${text}.*set "verifyNetwork" to false`)),
});

/** A gateway's hook that renames programs in our scripts, so that the image seems to lack them. */
const hiding = (programs) => (request) => {
  request.url = request.url.replace(new RegExp(`\\+(${programs.join("|")})\\+`, "g"), "+missing+");
};

describe.concurrent('with network: "none"', () => {
  test("a cluster that enforces no policies is refused before any command, unless verifyNetwork is false", async (context) => {
    const namespace = await namespaceThat(context, "ignore");
    const { kubeconfig, seen } = await startGateway(context);
    const unverified = sandbox(context, { namespace, network, verifyNetwork: false });
    const [error, handle] = await Promise.all([
      failureOf(context, { kubeconfig, namespace, network, init: "true" }),
      unverified.env.connect(),
    ]);
    expect(error).toMatchObject(refusal("network_open", false, "does not enforce"));
    // Only the probes, which name the canary's port, have been started. Init would need a shell of the engine.
    expect(seen.filter((line) => line.includes("/exec?") && !line.includes(`command=${CANARY_PORT}`))).toEqual([]);
    expect(unwrap(handle).offline).toBeUndefined();
    expect((await unverified.objects()).map(({ kind }) => kind)).toEqual(["Pod", "NetworkPolicy"]);
  });

  test("init waits for a cluster that enforces late, however short the lease", async (context) => {
    const [namespace, other] = await Promise.all([namespaceThat(context, "late"), bystander(context)]);
    const init = `${dialCommand(other.address)} 2>/dev/null && echo reached >first || echo blocked >first`;
    const { env, objects } = sandbox(context, { namespace, network, init, leaseMs: 5000 });
    expect(await stdoutOf(env, "cat first")).toBe("blocked\n");
    expect(unwrap(await env.connect()).offline).toBe(true);
    const [pod, ...policies] = await objects();
    expect(policies.map(({ kind }) => kind)).toEqual(["NetworkPolicy"]);
    // The pod waits this many seconds for its env, which must cover a canary that has to pull the image.
    expect(Number(pod.spec.containers[0].command.at(-1))).toBeGreaterThan(300);
  });

  test("an image with only bash is verified, and one with no tool is refused", async (context) => {
    const lacking = async (...programs) => {
      const { kubeconfig } = await startGateway(context, { onUpgrade: hiding(programs) });
      return { kubeconfig, network, image: IMAGES.gnu };
    };
    const [onlyBash, noTool] = await Promise.all([lacking("perl"), lacking("perl", "bash")]);
    const [handle, error] = await Promise.all([sandbox(context, onlyBash).env.connect(), failureOf(context, noTool)]);
    expect(unwrap(handle).offline).toBe(true);
    expect(error).toMatchObject(refusal("network_unverified", false, "needs perl, python3, bash"));
  });

  test("a canary that stops answering does not pass for isolation", async (context) => {
    const namespace = await namespaceThat(context, "ignore");
    const onRequest = beforeCutOff((name) =>
      stdoutOf(
        sandbox(context, { namespace, pod: `${name}-canary` }).env,
        "kill $(cut -d ' ' -f 1,2 /proc/[0-9]*/stat 2>/dev/null | sed -n 's/ (nc)//p')",
      ),
    );
    const { kubeconfig } = await startGateway(context, { onRequest });
    expect(await failureOf(context, { kubeconfig, namespace, network })).toMatchObject(
      refusal("network_unverified", true, "stopped answering"),
    );
  });

  test("a dial tool that breaks does not pass for isolation", async (context) => {
    const namespace = await namespaceThat(context, "ignore");
    const onRequest = beforeCutOff((pod) =>
      sandbox(context, { namespace, pod }).env.writeFile("/usr/bin/perl", "exit 1"),
    );
    const { kubeconfig } = await startGateway(context, { onRequest, onUpgrade: hiding(["bash"]) });
    expect(await failureOf(context, { kubeconfig, namespace, network, image: IMAGES.gnu, user: 0 })).toMatchObject(
      refusal("network_unverified", true, "tool that dials the canary failed"),
    );
  });

  test("another policy that allows the pod traffic is refused by name, and a pod that it leaves out is verified", async (context) => {
    // This is also the test of a plugin that rejects packets, and of perl as the tool.
    const namespace = await namespaceThat(context, "reject");
    const podSelector = { matchExpressions: [{ key: "offline", operator: "NotIn", values: ["yes"] }] };
    await addPolicy(namespace, { podSelector, egress: [{ ports: [{ port: 53, protocol: "UDP" }] }] }, "allow-dns");
    const [error, handle] = await Promise.all([
      failureOf(context, { namespace, network, podTemplate: HELD_BACK }),
      sandbox(context, { namespace, network, image: IMAGES.gnu, labels: { offline: "yes" } }).env.connect(),
    ]);
    expect(error).toMatchObject(refusal("network_open", false, '"allow-dns" also selects it'));
    expect(unwrap(handle).offline).toBe(true);
  });

  test("the canary answers an unrestricted pod, is no sandbox for ps, and goes with the pod of a stalled client", async (context) => {
    const [namespace, other] = await Promise.all([ownNamespace(context), bystander(context)]);
    await addPolicy(namespace, { podSelector: {}, policyTypes: ["Ingress", "Egress"] });
    let stall;
    const stalled = new Promise((resolve) => {
      stall = (name) => new Promise(() => resolve(name));
    });
    const { kubeconfig } = await startGateway(context, { onRequest: beforeCutOff(stall) });
    const { env, objects, leavesNothing } = sandbox(context, { kubeconfig, namespace, network });
    const name = (await Promise.race([stalled, env.connect()])) as string;

    expect(await objects()).toHaveLength(4);
    const address = await addressOf(`${name}-canary`, namespace);
    expect(await reaches(other, { address, port: CANARY_PORT })).toBe(true);
    const fleet = await openFleet({ kubeconfig: labCluster().kubeconfig, namespace });
    context.onTestFinished(() => fleet.close());
    expect(await fleet.list()).toMatchObject([{ name }]);
    await admin("DELETE", inCore(`pods/${name}`, namespace));
    await leavesNothing();
  });

  test("the canary meets Pod Security, a quota and a LimitRange as the pod does, and gets none of its data", async (context) => {
    const namespace = await ownNamespace(context, { labels: { "pod-security.kubernetes.io/enforce": "restricted" } });
    const limits = [{ type: "Container", min: { memory: "200Mi" } }];
    await admin("POST", inCore("limitranges", namespace), { metadata: { name: "l" }, spec: { limits } });
    await addQuota(namespace, { "limits.memory": "512Mi" });
    let canary;
    const onRequest = beforeCutOff(async (name) => {
      canary = await admin("GET", inCore(`pods/${name}-canary`, namespace));
    });
    const { kubeconfig } = await startGateway(context, { onRequest });
    const container = {
      name: "sandbox",
      securityContext: { runAsNonRoot: true, capabilities: { drop: ["ALL"] } },
      env: [{ name: "KEY", value: "s3cret" }],
    };
    const podTemplate = { spec: { containers: [container] } };
    const options = { namespace, network, user: 1000, resources: { memory: "256Mi" }, podTemplate };
    expect(unwrap(await sandbox(context, { ...options, kubeconfig }).env.connect()).offline).toBe(true);
    expect(JSON.stringify(canary)).not.toContain("s3cret");
    expect(canary.spec.volumes).toBeUndefined();
  });

  test("a quota that has no room for the canary is named", async (context) => {
    const namespace = await ownNamespace(context);
    await addQuota(namespace, { pods: "1" });
    const error = await failureOf(context, { namespace, network, podTemplate: HELD_BACK });
    expect(error).toMatchObject(refusal("quota", true, "exceeded quota"));
    expect(error.message).toEqual(saying("-canary"));
  });
});
