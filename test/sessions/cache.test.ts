import { randomUUID } from "node:crypto";
import { writeFileSync } from "node:fs";
import { unwrap } from "@execenv/core";
import { IMAGES, needs } from "@execenv/lab";
import { describe, expect, test } from "vitest";
import { docker, kubectl } from "../clients.ts";
import { scratch } from "../copy/trees.ts";
import { labLane, lanesOf, onHost, run, STORES } from "./fixtures.ts";

describe("a cache", () => {
  const dockerCaches = async () =>
    (await docker().listVolumes({ filters: { label: ["execenv.cache"] } })).Volumes.length;

  /** It lies in the workspace, and its user is not root. */
  async function expectCache(context, name, cache, volumeCount) {
    const options = { image: IMAGES.unknownUser };
    const lanes = lanesOf(context, {
      a: labLane(name, { options, cache: { path: "/workspace/c[1]", ...cache }, snapshots: STORES.folder(context) }),
    });
    async function turn(sessionId, command) {
      const env = unwrap(await lanes.open("a", { sessionId }));
      const output = await run(env, `cd '${env.session.cache}' && ${command}`);
      unwrap(await lanes.release(env));
      return output;
    }
    const before = await volumeCount();
    await turn("s", "echo cached >f; touch ../saved");
    expect(await turn("s", "cat f ../saved")).toBe("cached\n");
    expect(unwrap(await lanes.listSnapshots("s"))[0].entries).toBe(1);
    expect(await volumeCount()).toBe(before + 1);
    unwrap(await lanes.deleteSession("s"));
    expect(await turn("s", "ls")).toBe("");
    unwrap(await lanes.deleteSession("s"));
    await expect.poll(volumeCount, { timeout: 30_000 }).toBe(before);
  }

  test("on docker lasts from turn to turn, is not saved, and goes with the session", (context) => {
    needs(context, "own-docker");
    return expectCache(context, "docker", {}, dockerCaches);
  });

  test("hides what another lane has saved at its path, and goes even if the record is damaged", async (context) => {
    needs(context, "own-docker");
    const snapshots = STORES.folder(context);
    const lanes = lanesOf(context, {
      plain: onHost(context, snapshots),
      cached: labLane("docker", { snapshots, cache: { path: "/workspace/modules" } }),
    });
    for (const [name, command, expected] of [
      ["plain", "mkdir modules; touch modules/old modules2", ""],
      ["cached", "touch modules/new; find . -type f | sort", "./modules/new\n./modules2\n"],
    ]) {
      const env = unwrap(await lanes.open(name, { sessionId: "s" }));
      expect(await run(env, command)).toBe(expected);
      unwrap(await lanes.release(env));
    }
    const before = await dockerCaches();
    writeFileSync(`${snapshots.store}/sessions/s-s/latest`, "");
    unwrap(await lanes.deleteSession("s"));
    expect(await dockerCaches()).toBe(before - 1);
  });

  test("on k8s does the same", async (context) => {
    needs(context, "own-k8s");
    // The lab's cluster has no provisioner, so the test makes two volumes, and their folders through a pod.
    const storageClassName = `test-${randomUUID()}`;
    const paths = [1, 2].map((number) => `/run/${storageClassName}-${number}`);
    const volumes = paths.map((path, index) => ({ name: `v${index}`, hostPath: { path, type: "DirectoryOrCreate" } }));
    const volumeMounts = volumes.map(({ name }) => ({ name, mountPath: `/${name}` }));
    const podTemplate = { spec: { volumes, containers: [{ name: "sandbox", volumeMounts }] } };
    await unwrap(await lanesOf(context, { a: labLane("k8s", { options: { podTemplate } }) }).open()).destroy();
    const nodeSelectorTerms = [{ matchExpressions: [{ key: "kubernetes.io/hostname", operator: "Exists" }] }];
    const items = paths.map((path) => ({
      apiVersion: "v1",
      kind: "PersistentVolume",
      metadata: { name: path.slice("/run/".length) },
      spec: {
        storageClassName,
        capacity: { storage: "1Gi" },
        accessModes: ["ReadWriteOnce"],
        local: { path },
        nodeAffinity: { required: { nodeSelectorTerms } },
      },
    }));
    const manifest = `${scratch(context)}/volumes.json`;
    writeFileSync(manifest, JSON.stringify({ apiVersion: "v1", kind: "List", items }));
    await kubectl("create", "--validate=false", "--filename", manifest);
    const count = async () => JSON.parse(await kubectl("get", "pvc", "--output=json")).items.length;
    await expectCache(context, "k8s", { size: "1Gi", storageClassName }, count);
  });
});
