import { execFile } from "node:child_process";
import { readFileSync } from "node:fs";
import { promisify } from "node:util";
import { unwrap } from "@execenv/core";
import { IMAGES, labCluster, publishImage } from "@execenv/lab";
import { describe, expect, test, vi } from "vitest";
import { WebSocketServer } from "ws";
import {
  admin,
  failureOf,
  foreignPod,
  idle,
  inCore,
  isolate,
  ownNamespace,
  SOON,
  sandbox,
  stdoutOf,
  unique,
  write,
} from "./fixtures.ts";
import { startGateway } from "./gateway.ts";

isolate();

describe.concurrent("a new pod", () => {
  test("is locked down, names its owner, holds no variable, and goes at destroy", async (context) => {
    const { kubeconfig, seen } = await startGateway(context);
    const options = {
      kubeconfig,
      env: { KEY: "s3cret" },
      labels: { team: "a" },
      resources: { cpu: "500m", memory: "128Mi" },
    };
    const { env, objects, leavesNothing } = sandbox(context, options);
    const handle = unwrap(await env.connect());
    const status = await stdoutOf(
      env,
      "grep -E '^(CapEff|NoNewPrivs|Seccomp):' /proc/self/status | tr -d '\t'; pwd; echo $KEY",
    );
    expect(status).toBe("CapEff:00000000000004fb\nNoNewPrivs:1\nSeccomp:2\n/workspace\ns3cret\n");
    expect(unwrap(await env.exists("/var/run/secrets"))).toBe(false);
    await stdoutOf(env, "touch f && chown 7:7 f && chmod 4700 f && echo more >>f && su lab -c true");

    const [pod, ...others] = await objects();
    const { name, uid, labels } = pod.metadata;
    expect(others.map(({ kind }) => kind)).toEqual(["NetworkPolicy"]);
    expect(labels).toMatchObject({ team: "a", "execenv.sandbox": name, "execenv.pid": String(process.pid) });
    expect(pod.spec).toMatchObject({ restartPolicy: "Never", enableServiceLinks: false });
    expect(pod.spec.containers[0].resources.limits).toEqual({ cpu: "500m", memory: "128Mi" });
    expect(handle).toMatchObject({ version: 1, kind: "k8s", namespace: "sandboxes", pod: name, uid, owned: true });
    expect(JSON.stringify([pod, seen, handle])).not.toContain("s3cret");
    await env.destroy();
    await leavesNothing();
  });

  test("has a first process that reaps orphans and ends on TERM, whatever the entry point was", async (context) => {
    const { env } = sandbox(context, { image: IMAGES.falseEntrypoint });
    for (let i = 0; i < 10; i++) await stdoutOf(env, "for i in $(seq 30); do (sleep 0.01 &); done");
    const orphans = "cat /proc/[0-9]*/stat 2>/dev/null | grep -c -e '(slee[p]) . 1 ' -e ') Z '";
    await vi.waitFor(async () => expect(unwrap(await env.exec(orphans)).stdout).toBe("0\n"), SOON);
    const { error } = await env.exec("kill 1; sleep 30");
    expect(error).toMatchObject({
      code: "environment_lost",
      reason: "stopped",
      message: expect.stringContaining("exit code 143"),
    });
  });

  test.for(["unknownUser", "rootWorkspace"])(
    "has an empty workspace that the user of the image %s can write",
    async (image, context) => {
      const { env } = sandbox(context, { image: IMAGES[image] });
      expect(unwrap(await env.listDir("."))).toEqual([]);
      unwrap(await env.writeFile("a/b/f", "x"));
      expect(await stdoutOf(env, "echo y >>a/b/f && touch a/b/g && id -u")).toBe("1234\n");
    },
  );

  test("shows the image's own workspace if a template takes the mount away, and has the capabilities it asks", async (context) => {
    const securityContext = { capabilities: { drop: ["CHOWN"], add: ["CAP_SYS_PTRACE"] } };
    const podTemplate = { spec: { containers: [{ name: "sandbox", volumeMounts: null, securityContext }] } };
    const { env } = sandbox(context, { image: IMAGES.rootWorkspace, user: 0, podTemplate });
    expect(await stdoutOf(env, "ls; grep CapEff /proc/self/status")).toBe(
      "from-image.txt\nCapEff:\t00000000000804fa\n",
    );
  });

  test("that cannot be deleted keeps its policy, and is named with a command that removes both", async (context) => {
    const refusing = new Set(["PATCH", "DELETE"]);
    const { kubeconfig: plain, seen } = await startGateway(context, {
      onRequest: ({ method }, response) => refusing.has(method) && response.destroy(),
    });
    const kubeconfig = write(`it's ${unique()}`, readFileSync(plain, "utf8"));
    const warnings = [];
    const { env, objects, leavesNothing } = sandbox(context, {
      kubeconfig,
      network: "none",
      podTemplate: { spec: { schedulingGates: [{ name: "test" }] } },
      logger: { warn: (text) => warnings.push(text) },
    });
    expect((await env.connect()).error.reason).toBe("no_cluster");
    const [pod, policy] = await objects();
    expect(policy.kind).toBe("NetworkPolicy");
    expect(seen).not.toContainEqual(expect.stringMatching(/^DELETE .*networkpolicies/));
    expect(warnings).toEqual([expect.stringContaining(`The pod sandboxes/${pod.metadata.name} may be left.`)]);
    refusing.clear();
    const command = warnings[0].replace(/.*run: kubectl/, '"$0"');
    await promisify(execFile)("sh", ["-c", command, labCluster().kubectl]);
    await leavesNothing();
  });

  test("with a read-only root can still write its workspace and /tmp, and has a profile's PATH only through init", async (context) => {
    const containers = [{ name: "sandbox", env: [{ name: "PATH", value: "/workspace/bin:/usr/bin:/bin" }] }];
    const { env } = sandbox(context, { image: IMAGES.gnu, readOnlyRoot: true, podTemplate: { spec: { containers } } });
    await stdoutOf(env, "mkdir bin && echo 'echo hi >/tmp/f' >bin/tool && chmod +x bin/tool && tool");
    expect(unwrap(await env.readTextFile("/tmp/f"))).toBe("hi\n");
    expect((await env.writeFile("~/g", "x")).error.code).toBe("read_only");

    await stdoutOf(env, "mkdir more && echo 'echo 1' >more/extra && chmod +x more/extra");
    unwrap(await env.writeFile("profile", "PATH=$PATH:/workspace/more"));
    expect(unwrap(await env.exec("tool && extra")).exitCode).toBe(127);
    const { pod } = unwrap(await env.connect());
    expect(await stdoutOf(sandbox(context, { pod, init: ". /workspace/profile" }).env, "tool && extra")).toBe("1\n");
  });

  test("meets the restricted Pod Security level with a template, and is refused without", async (context) => {
    const namespace = await ownNamespace(context, { labels: { "pod-security.kubernetes.io/enforce": "restricted" } });
    const refused = await failureOf(context, { namespace });
    expect(refused).toMatchObject({
      reason: "refused",
      retryable: false,
      message: expect.stringContaining("violates PodSecurity"),
    });
    const securityContext = { runAsNonRoot: true, capabilities: { drop: ["ALL"] } };
    const { env } = sandbox(context, {
      namespace,
      user: "1000:2000",
      podTemplate: { spec: { containers: [{ name: "sandbox", securityContext }] } },
    });
    expect(await stdoutOf(env, "touch f && id -u && id -g")).toBe("1000\n2000\n");
  });

  test("takes an account, a runtime class and the secret of a private image", async (context) => {
    const [namespace, { image, registry, credentials }] = await Promise.all([
      ownNamespace(context),
      publishImage({ private: true }),
    ]);
    const metadata = { name: unique() };
    const classes = "/apis/node.k8s.io/v1/runtimeclasses";
    await admin("POST", classes, { metadata, handler: "runc" });
    context.onTestFinished(() => admin("DELETE", `${classes}/${metadata.name}`));
    await admin("POST", inCore("serviceaccounts", namespace), { metadata });
    const stringData = { ".dockerconfigjson": JSON.stringify({ auths: { [registry]: credentials } }) };
    await admin("POST", inCore("secrets", namespace), { metadata, type: "kubernetes.io/dockerconfigjson", stringData });
    expect(await failureOf(context, { namespace, image })).toMatchObject({
      code: "auth_failed",
      reason: "pull_failed",
    });

    const names = { serviceAccountName: metadata.name, runtimeClassName: metadata.name };
    const { env, objects } = sandbox(context, { namespace, image, imagePullSecrets: [metadata.name], ...names });
    expect(await stdoutOf(env, "echo ok")).toBe("ok\n");
    expect((await objects())[0].spec).toMatchObject(names);
  });

  test("without a network has a policy that comes before it and goes with it, whoever deletes it", async (context) => {
    const { kubeconfig, seen } = await startGateway(context);
    const { env, objects, leavesNothing } = sandbox(context, { kubeconfig, network: "none" });
    const { pod: name } = unwrap(await env.connect());
    expect(seen.slice(0, 2)).toEqual([
      expect.stringMatching(/^POST .*networkpolicies/),
      expect.stringMatching(/^POST .*pods/),
    ]);
    const [pod, policy] = await objects();
    expect(policy.spec).toEqual({
      podSelector: { matchLabels: { "execenv.sandbox": name } },
      policyTypes: ["Ingress", "Egress"],
    });
    expect(pod.metadata.labels).toMatchObject(policy.spec.podSelector.matchLabels);
    await admin("DELETE", inCore(`pods/${pod.metadata.name}`));
    await leavesNothing();
  });

  test("keeps nothing in the event loop after destroy", async () => {
    const { kubeconfig, images } = labCluster();
    const script = `
      import { createK8sEnv } from "@execenv/k8s";
      const env = createK8sEnv({ ...${JSON.stringify({ kubeconfig, image: images.busybox })}, network: "none", logger: console });
      console.log((await env.exec("echo ok")).value.stdout.trim());
      await env.destroy();
      setTimeout(() => console.log(process.getActiveResourcesInfo()), 500).unref();`;
    const { stdout, stderr } = await promisify(execFile)(process.execPath, ["--input-type=module", "-e", script]);
    expect(stdout + stderr).toBe("ok\n");
  });
});

describe.concurrent("an existing pod", () => {
  test("is waited for, entered as kubectl would, and left as it is", async (context) => {
    const annotations = { "kubectl.kubernetes.io/default-container": "second" };
    const pod = await foreignPod(context, {
      annotations,
      containers: [idle("first"), idle("second", { workingDir: "/etc" })],
    });
    const { env } = sandbox(context, { pod });
    expect(await stdoutOf(env, "echo $WHICH $PWD")).toBe("second /etc\n");
    expect(unwrap(await env.connect())).toMatchObject({ pod, container: "second", owned: false });
    await env.destroy();
    expect((await admin("GET", inCore(`pods/${pod}`))).metadata.deletionTimestamp).toBeUndefined();
    expect(await stdoutOf(sandbox(context, { pod, container: "first" }).env, "echo $WHICH")).toBe("first\n");

    const wrong = await failureOf(context, { pod, container: "third" });
    expect(wrong).toMatchObject({
      reason: "not_found",
      retryable: false,
      message: expect.stringContaining("It has: first, second."),
    });
  });

  test("that has ended, or has no shell, says so", async (context) => {
    const bare = idle("bare", { command: ["/bin/sleep", "600"], env: [{ name: "PATH", value: "/nowhere" }] });
    const pod = await foreignPod(context, {
      restartPolicy: "Never",
      containers: [idle("done", { command: ["false"] }), bare],
    });
    await vi.waitUntil(async () => {
      const { containerStatuses = [] } = (await admin("GET", inCore(`pods/${pod}`))).status;
      return containerStatuses.some(({ state }) => state.terminated);
    }, SOON);
    expect(await failureOf(context, { pod })).toMatchObject({
      code: "connect_failed",
      reason: "stopped",
      retryable: false,
    });
    expect(await failureOf(context, { pod, container: "bare" })).toMatchObject({
      reason: "no_shell",
      retryable: false,
    });
  });

  test.for([
    ["/nowhere", { code: "connect_failed", reason: "no_shell", retryable: false }],
    ["/bin", { code: "connect_failed", reason: "connection_cut", retryable: true }],
  ])(
    "with the PATH %s names the cause when the API server takes a lost status for success",
    async ([value, error], context) => {
      const containers = [idle("main", { command: ["/bin/sleep", "600"], env: [{ name: "PATH", value }] })];
      const { kubeconfig } = await startGateway(context, {
        onUpgrade(incoming, socket) {
          if (incoming.url.includes("command=-c")) return false;
          new WebSocketServer({ noServer: true }).handleUpgrade(incoming, socket, Buffer.of(), (exec) =>
            exec.on("error", () => {}).send(Buffer.from('\x03{"status":"Success"}')),
          );
          return true;
        },
      });
      expect(await failureOf(context, { kubeconfig, pod: await foreignPod(context, { containers }) })).toMatchObject(
        error,
      );
    },
  );
});
