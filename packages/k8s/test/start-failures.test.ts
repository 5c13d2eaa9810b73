import { IMAGES, labCluster, publishImage } from "@execenv/lab";
import { describe, expect, test, vi } from "vitest";
import { openFleet } from "../src/fleet.ts";
import {
  admin,
  failureOf,
  inCore,
  isolate,
  ownNamespace,
  SOON,
  sandbox,
  shippedRules,
  stdoutOf,
  unique,
} from "./fixtures.ts";
import { isPodCreation, isWatch, startGateway } from "./gateway.ts";

isolate();

const saying = (text) => expect.stringContaining(text);
const withContainer = (fields) => ({ podTemplate: { spec: { containers: [{ name: "sandbox", ...fields }] } } });

describe.concurrent("a pod that cannot start fails with its cause, and leaves nothing", () => {
  test.for([
    ["no shell", () => ({ image: IMAGES.noShell }), "no_shell", false, 'no "sh"'],
    [
      "a missing tag",
      async () => ({ image: (await publishImage()).missingTag }),
      "image_not_found",
      false,
      "not found",
    ],
    [
      "a download that is cut",
      async () => ({ image: (await publishImage({ cut: true })).image }),
      "pull_failed",
      true,
      "EOF",
    ],
    ["a malformed image name", () => ({ image: "A:b:c" }), "image_not_found", false, "invalid reference"],
    ["too many cores", () => ({ resources: { cpu: 1000 } }), "unschedulable", true, "Insufficient cpu"],
    [
      "a full node",
      () => ({ resources: { cpu: 1000 }, podTemplate: { spec: { nodeName: "lab" } } }),
      "capacity",
      true,
      "OutOfcpu",
    ],
    [
      "a misspelt field",
      () => ({ network: "none", podTemplate: { spec: { nodeSelecter: {} } } }),
      "refused",
      false,
      "nodeSelecter",
    ],
    ["a label that is not valid", () => ({ labels: { a: "b c" } }), "refused", false, "b c"],
    [
      "a root image where none may run",
      () => withContainer({ securityContext: { runAsNonRoot: true } }),
      "start_failed",
      false,
      "runAsNonRoot",
    ],
    [
      "a volume that never comes",
      () => ({
        startTimeoutMs: 1000,
        podTemplate: { spec: { volumes: [{ name: "workspace", secret: { secretName: "none" } }] } },
      }),
      "timeout",
      true,
      "kubectl events",
    ],
  ])("%s", async ([, options, reason, retryable, text], context) => {
    expect(await failureOf(context, await options())).toMatchObject({
      code: "connect_failed",
      reason,
      retryable,
      message: saying(text),
    });
  });

  test("no namespace, which an account with rights in just one cannot tell from a missing right", async (context) => {
    const namespace = unique();
    expect(await failureOf(context, { namespace, kubeconfig: labCluster().adminKubeconfig })).toMatchObject({
      reason: "no_namespace",
      retryable: false,
    });
    expect(await failureOf(context, { namespace })).toMatchObject({
      reason: "forbidden",
      message: saying("namespace exists"),
    });
  });

  test("a quota", async (context) => {
    const namespace = await ownNamespace(context);
    await admin("POST", inCore("resourcequotas", namespace), {
      metadata: { name: "q" },
      spec: { hard: { "limits.cpu": "1" } },
    });
    await vi.waitUntil(async () => (await admin("GET", inCore("resourcequotas/q", namespace))).status.used, SOON);
    const over = await failureOf(context, { namespace, network: "none", resources: { cpu: 2 } });
    expect(over).toMatchObject({ reason: "quota", retryable: true, message: saying("exceeded quota") });
    expect(await failureOf(context, { namespace })).toMatchObject({
      reason: "quota",
      retryable: false,
      message: saying('"resources"'),
    });
  });

  test("a rate limit", async (context) => {
    const { kubeconfig } = await startGateway(context, {
      onRequest: (_, response) => response.writeHead(429).end("Slow down."),
    });
    expect(await failureOf(context, { kubeconfig })).toMatchObject({ reason: "rate_limited", retryable: true });
  });

  test("a creation whose answer is lost", async (context) => {
    const { kubeconfig } = await startGateway(context, {
      onResponse: (request, response) => isPodCreation(request) && response.destroy(),
    });
    expect(await failureOf(context, { kubeconfig, network: "none" })).toMatchObject({
      code: "connect_failed",
      retryable: true,
    });
  });

  test("a deletion while no watch is open", async (context) => {
    const onRequest = async (request, response) => {
      if (!isWatch(request) || !request.url.includes("resourceVersion")) return false;
      await admin("DELETE", inCore(`pods/${/execenv-\w+/.exec(request.url)[0]}`));
      return response.writeHead(200).end();
    };
    const { kubeconfig } = await startGateway(context, { onRequest });
    expect(await failureOf(context, { kubeconfig, resources: { cpu: 1000 } })).toMatchObject({ reason: "removed" });
  });
});

describe.concurrent("an abort leaves nothing", () => {
  test.for([
    ["before the policy is made", "onRequest", ({ method }) => method === "POST"],
    ["before the pod is made", "onRequest", isPodCreation],
    ["before the pod's creation is answered", "onResponse", isPodCreation],
    ["before the policy is tied to the pod", "onRequest", ({ method }) => method === "PATCH"],
    ["before the canary is made", "onRequest", ({ url }) => url.includes("networkpolicies?labelSelector")],
    ["while the pod starts", "onResponse", isWatch],
    ["while the canary starts", "onResponse", (request) => isWatch(request) && request.url.includes("-canary")],
  ])("%s", async ([, hook, matches], context) => {
    const controller = new AbortController();
    const abort = async (request) => {
      if (!matches(request)) return;
      controller.abort();
      await connecting;
    };
    const { kubeconfig, seen } = await startGateway(context, { [hook]: abort });
    const { env, leavesNothing } = sandbox(context, { kubeconfig, network: "none" });
    const connecting = env.connect(controller.signal);
    expect((await connecting).error.code).toBe("aborted");
    await env.destroy();
    expect(seen.at(-1)).toMatch(/^DELETE/);
    await leavesNothing();
  });
});

describe.concurrent("the wait for a pod", () => {
  test("outlasts watches that drop, expire and are refused", async (context) => {
    const faults = [
      (response) => response.destroy(),
      (response) => response.writeHead(200).end('{"type":"ERROR","object":{"code":410}}\n'),
      (response) => response.writeHead(503).end(),
      (response) => response.writeHead(200).end('{"type":"MODIF'),
    ];
    const { kubeconfig } = await startGateway(context, {
      onRequest: (request, response) => isWatch(request) && faults.shift()?.(response),
    });
    // A gate holds the pod back until a sound watch is all that can report it.
    const { env, objects } = sandbox(context, {
      kubeconfig,
      podTemplate: { spec: { schedulingGates: [{ name: "test" }] } },
    });
    const running = stdoutOf(env, "echo ok");
    await vi.waitUntil(() => faults.length === 0, SOON);
    await admin("PATCH", inCore(`pods/${(await objects())[0].metadata.name}`), { spec: { schedulingGates: null } });
    expect(await running).toBe("ok\n");
  });

  test("goes on for a node to come if startTimeoutMs is set", async (context) => {
    const label = unique();
    const { env } = sandbox(context, {
      startTimeoutMs: 50_000,
      podTemplate: { spec: { nodeSelector: { [label]: "yes" } } },
    });
    const running = stdoutOf(env, "echo ok");
    // Without the option, this one fails.
    expect(await failureOf(context, { podTemplate: { spec: { nodeSelector: { [label]: "yes" } } } })).toMatchObject({
      reason: "unschedulable",
    });
    const setLabel = (value) => admin("PATCH", "/api/v1/nodes/lab", { metadata: { labels: { [label]: value } } });
    await setLabel("yes");
    context.onTestFinished(() => setLabel(null));
    expect(await running).toBe("ok\n");
  });
});

describe.concurrent("each verb of rbac.yaml is needed, and its lack is named", () => {
  const verbs = shippedRules().flatMap(({ resources: [resource], verbs }) => verbs.map((verb) => [verb, resource]));
  // The lab's Kubernetes is older than 1.35, and does not ask for this one.
  const unasked = "create pods/exec";
  // A connect does without this one. separation.test.ts shows what it is for.
  const optional = "list networkpolicies";
  const needed = verbs.filter((right) => ![unasked, optional].includes(right.join(" ")));

  test.for(needed)("%s on %s", async ([verb, resource], context) => {
    const rules = shippedRules().map((rule) =>
      rule.resources[0] === resource ? { ...rule, verbs: rule.verbs.filter((other) => other !== verb) } : rule,
    );
    const namespace = await ownNamespace(context, { rules });
    const warnings = [];
    // Deleting is reached soonest by a pod that is refused, or that has no time to start.
    const failing = { networkpolicies: { podTemplate: { spec: { unknown: 1 } } }, pods: { startTimeoutMs: 1 } };
    const options = { namespace, network: "none", logger: { warn: (text) => warnings.push(text) } };
    const isClaim = resource === "persistentvolumeclaims";
    const cache = { name: "cache", path: "/cache" };
    if (verb === "list" || (isClaim && verb === "delete")) {
      if (isClaim) await sandbox(context, { namespace, cache, startTimeoutMs: 1 }).env.connect();
      const fleet = await openFleet({ kubeconfig: labCluster().kubeconfig, namespace });
      context.onTestFinished(() => fleet.close());
      return expect(isClaim ? fleet.removeCache("cache") : fleet.list()).rejects.toThrow(
        `verb "${verb}" on "${resource}"`,
      );
    }
    const { error } = await sandbox(context, {
      ...options,
      ...(isClaim && { cache }),
      ...(verb === "delete" && failing[resource]),
    }).env.connect();
    const advice =
      resource === "pods/exec" ? 'verbs "get" and "create" on "pods/exec"' : `verb "${verb}" on "${resource}"`;
    if (verb === "delete") return expect(warnings).toEqual([saying(advice)]);
    expect(error).toMatchObject({
      code: "auth_failed",
      reason: "forbidden",
      retryable: false,
      message: saying(advice),
    });
    expect(error.message).toContain(`(HTTP 403): ${resource.replace("/exec", "")}`);
  });
});
