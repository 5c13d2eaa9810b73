import { execFileSync } from "node:child_process";
import { ConfigError } from "@execenv/core";
import { CAPABILITIES } from "@execenv/posix/sandbox";
import { expect, test } from "vitest";
import { createK8sEnv } from "../src/index.ts";
import { podManifest } from "../src/pod/manifest.ts";

const manifestOf = (options) =>
  JSON.parse(
    JSON.stringify(podManifest({ image: "a", ...options }, { name: "n", labels: { ours: "1" } }, { patienceMs: 7000 })),
  );

test.each([
  [{}, '"image" is required, unless "pod"'],
  [{ image: "a", pod: "b" }, '"image" is for a new pod'],
  [{ pod: "b", network: "none" }, '"network" is for a new pod'],
  [{ image: "a", container: "b" }, 'cannot go with "image"'],
  [{ image: "a b" }, "must not contain a space"],
  [{ pod: "../secrets/x" }, "must be a Kubernetes name"],
  [{ image: "a", namespace: "Team" }, "must be a Kubernetes name"],
  [{ image: "a", network: "host" }, 'must be "none"'],
  [{ image: "a", resources: { memory: 512 } }, "at least 6 MiB"],
  [{ image: "a", resources: { pids: 5 } }, 'unknown option "pids"'],
  [{ image: "a", labels: { "execenv.sandbox": "x" } }, "of ours may be set"],
  [{ image: "a", kubeconfig: "users:\n- token: secret" }, "must be a path, not a file's content."],
  [{ image: "a", podTemplate: { nodeSelector: {} } }, 'unknown option "nodeSelector"'],
  [{ image: "a", podTemplate: { metadata: { name: "x" } } }, 'must not set "name"'],
  [{ image: "a", podTemplate: { metadata: { labels: { "execenv.sandbox": "x" } } } }, "of ours may be set"],
  [{ image: "a", podTemplate: { spec: { containers: [{ name: "main", tty: true }] } } }, 'name it "sandbox"'],
  [{ image: "a", podTemplate: { spec: { containers: [{ name: "main", image: "a" }] } } }, "no command would run"],
  [{ image: "a", podTemplate: { metadata: { labels: null } } }, "must be an object of strings"],
  [{ image: "a", podTemplate: { metadata: null } }, "must be an object"],
  [{ image: "a", network: "none", podTemplate: { spec: { hostNetwork: true } } }, '"hostNetwork", which no policy'],
  [
    { image: "a", network: "none", podTemplate: { metadata: { annotations: { "k8s.v1.cni.cncf.io/networks": "b" } } } },
    "which no policy binds",
  ],
  [{ image: "a", user: "node" }, "Kubernetes takes no names"],
  [{ image: "a", user: "1000:staff" }, "Kubernetes takes no names"],
  [{ image: "a", user: -1 }, "must be a uid"],
  [{ image: "a", user: "1:2147483648" }, "must be a uid"],
  [{ pod: "b", user: 1000 }, '"user" is for a new pod'],
])("%j is refused before any I/O", (options, expected) => {
  expect(() => createK8sEnv(options)).toThrow(ConfigError);
  expect(() => createK8sEnv(options)).toThrow(expected);
});

test.each([
  { podTemplate: { spec: { containers: [{ name: "db", image: "b" }, { name: "sandbox" }] } } },
  { podTemplate: { spec: { hostNetwork: true } } },
  { podTemplate: { spec: { hostNetwork: false, containers: [] } }, network: "none" },
])("%j is accepted", (options) => {
  expect(createK8sEnv({ image: "a", ...options }).kind).toBe("k8s");
});

test.each([
  [0, [0, undefined]],
  ["1000", [1000, undefined]],
  ["1000:0", [1000, 0]],
  [undefined, [undefined, undefined]],
])("the user %j has the ids %j", (user, ids) => {
  const { runAsUser, runAsGroup } = manifestOf({ user }).spec.containers[0].securityContext;
  expect([runAsUser, runAsGroup]).toEqual(ids);
});

const oursBut = (name) => CAPABILITIES.filter((other) => other !== name);

test.each([
  [{ add: ["SYS_PTRACE", "KILL"] }, { drop: ["ALL"], add: [...CAPABILITIES, "SYS_PTRACE"] }],
  [{ drop: ["CHOWN"] }, { drop: ["ALL"], add: oursBut("CHOWN") }],
  [
    { drop: ["cap_kill"], add: ["CAP_MKNOD"] },
    { drop: ["ALL"], add: [...oursBut("KILL"), "MKNOD"] },
  ],
  [{ drop: ["ALL"] }, { drop: ["ALL"], add: [] }],
  [
    { drop: ["all"], add: ["KILL"] },
    { drop: ["ALL"], add: ["KILL"] },
  ],
  [
    { drop: [], add: [] },
    { drop: ["ALL"], add: CAPABILITIES },
  ],
  [
    { drop: ["MKNOD"], add: ["ALL"] },
    { drop: ["MKNOD"], add: ["ALL"] },
  ],
  [
    { drop: ["CHOWN"], add: null },
    { drop: ["ALL"], add: [] },
  ],
  [{ drop: null }, { drop: ["ALL"], add: CAPABILITIES }],
  [null, undefined],
])("a template's capabilities %j change ours as in Docker", (capabilities, expected) => {
  const podTemplate = { spec: { containers: [{ name: "sandbox", securityContext: { capabilities } }] } };
  expect(manifestOf({ podTemplate }).spec.containers[0].securityContext.capabilities).toEqual(expected);
});

test("a template that is not JSON is refused", () => {
  expect(() => createK8sEnv({ image: "a", podTemplate: { spec: { priority: 1n } } })).toThrow("must be plain JSON");
});

test("an env says what it is without loading the SDK", () => {
  const script = `
    import { createRequire } from "node:module";
    import { createK8sEnv } from "@execenv/k8s";
    const env = createK8sEnv({ image: "a" });
    await env.destroy();
    const loaded = Object.keys(createRequire(import.meta.url).cache).filter((path) => /node-fetch|.ws.lib/.test(path));
    console.log(env.kind, env.supports("isolation"), loaded.length);`;
  expect(execFileSync(process.execPath, ["--input-type=module", "-e", script]).toString()).toBe("k8s true 0\n");
});

test("memory units are powers of 1024, although Kubernetes reads m as a thousandth", () => {
  const limitsOf = (resources) => manifestOf({ resources }).spec.containers[0].resources.limits;
  expect(limitsOf({ cpu: 0.25, memory: "512m" })).toEqual({ cpu: "250m", memory: "524288Ki" });
  expect(limitsOf({ memory: 10_000_001 })).toEqual({ memory: "9766Ki" });
});

test("a template merges containers and volumes by name and mounts by path, and null removes a field", () => {
  const { metadata, spec } = manifestOf({
    imagePullSecrets: ["one"],
    podTemplate: {
      metadata: { labels: { theirs: "2" } },
      spec: {
        securityContext: { seccompProfile: null, runAsUser: 5 },
        imagePullSecrets: [{ name: "two" }],
        volumes: [
          { name: "workspace", persistentVolumeClaim: { claimName: "c" } },
          { name: "cache", emptyDir: {} },
        ],
        containers: [
          { name: "db", image: "b" },
          {
            name: "sandbox",
            securityContext: { capabilities: { drop: ["ALL"] } },
            volumeMounts: [
              { name: "cache", mountPath: "/cache" },
              { mountPath: "/workspace", subPath: "s" },
            ],
          },
        ],
      },
    },
  });
  expect(metadata.labels).toEqual({ ours: "1", theirs: "2" });
  expect(spec.securityContext).toEqual({ runAsUser: 5 });
  expect(spec.imagePullSecrets).toEqual([{ name: "one" }, { name: "two" }]);
  expect(spec.volumes).toEqual([
    { name: "workspace", persistentVolumeClaim: { claimName: "c" } },
    { name: "cache", emptyDir: {} },
  ]);
  expect(spec.containers.map(({ image }) => image)).toEqual(["a", "b"]);
  expect(spec.containers[0].securityContext).toEqual({
    allowPrivilegeEscalation: false,
    capabilities: { drop: ["ALL"], add: [] },
  });
  expect(spec.containers[0].volumeMounts).toEqual([
    { name: "workspace", mountPath: "/workspace", subPath: "s" },
    { name: "cache", mountPath: "/cache" },
  ]);
});
