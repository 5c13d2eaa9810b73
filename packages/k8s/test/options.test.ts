import { execFileSync } from "node:child_process";
import { ConfigError } from "@execenv/core";
import { expect, test } from "vitest";
import { createK8sEnv } from "../src/index.ts";
import { podManifest } from "../src/pod/manifest.ts";

const manifestOf = (options) =>
  JSON.parse(JSON.stringify(podManifest({ image: "a", ...options }, { name: "n", labels: { ours: "1" } })));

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
])("%j is refused before any I/O", (options, expected) => {
  expect(() => createK8sEnv(options)).toThrow(ConfigError);
  expect(() => createK8sEnv(options)).toThrow(expected);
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
            securityContext: { capabilities: { add: [] } },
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
