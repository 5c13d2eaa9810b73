import { randomUUID } from "node:crypto";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { labCluster, labDocker, labLanes, startAdb, startDevice, startSshd, startTarget } from "@execenv/lab";
import { Sandbox, SandboxNotFoundError } from "e2b";
import { docker, e2bAccess, kubectl } from "../clients.ts";

const removeContainer = ({ id }) => docker().getContainer(id).remove({ force: true, v: true });
const removePod = ({ pod }) => kubectl("delete", "pod", pod, "--wait=false", "--grace-period=1");

async function overSsh(settings, toLane = (options) => ({ type: "ssh", options })) {
  const sshd = await startSshd(settings);
  return { ...toLane({ host: "lab", configFile: sshd.configFile }), stop: () => sshd.stop() };
}

/** A private target, without `date` if that can be left out, to show that leases need no clock on the target. */
async function inUserland(userland) {
  const target = await startTarget({ userland, without: userland === "busybox" ? [] : ["date"] });
  return { type: "command", options: { argv: target.argv, cwd: target.cwd }, stop: () => target.stop() };
}

function attached(type, options) {
  const { image: _image, template: _template, ...access } = labLanes()[type].options;
  return { type, options: { ...access, ...options } };
}

/**
 * By name: the need to declare, and a function that gives a lane on which no other test works. Where each env
 * creates a sandbox, `isRunning` and `remove` take its handle.
 */
export const TARGETS = {
  host: [
    "root",
    () => {
      const workspaceBase = mkdtempSync(join(tmpdir(), "execenv-leases-"));
      return { type: "host", options: { workspaceBase }, stop: () => rmSync(workspaceBase, { recursive: true }) };
    },
  ],
  ssh: ["sshd", () => overSsh({})],
  "ssh-dropbear": ["sshd", () => overSsh({ server: "dropbear" })],
  "ssh-program": [
    "sshd",
    () => overSsh({}, ({ configFile }) => ({ type: "command", options: { argv: ["ssh", "-F", configFile, "lab"] } })),
  ],
  ...Object.fromEntries(
    ["dash-gnu", "busybox", "mksh-toybox", "bash-no-setsid"].map((name) => [name, ["target", () => inUserland(name)]]),
  ),
  adb: [
    "adb",
    async () => {
      const adb = await startAdb({});
      return { type: "adb", options: { server: adb.server, serial: adb.devices[0].serial }, stop: () => adb.stop() };
    },
  ],
  device: ["device", startDevice],
  docker: [
    "own-docker",
    () => ({
      ...labLanes().docker,
      isRunning: async ({ id }) => (await docker().getContainer(id).inspect()).State.Running,
      remove: removeContainer,
    }),
  ],
  "docker, attached": [
    "own-docker",
    async () => {
      const settings = {
        Image: labDocker().images.busybox,
        Entrypoint: ["sleep", "600"],
        HostConfig: { NetworkMode: "none" },
      };
      const container = await docker().createContainer(settings);
      await container.start();
      return { ...attached("docker", { container: container.id, cwd: "/" }), stop: () => removeContainer(container) };
    },
  ],
  k8s: [
    "own-k8s",
    () => ({
      ...labLanes()["k8s-busybox"],
      isRunning: async ({ pod }) => (await kubectl("get", "pod", pod, "-o", "jsonpath={.status.phase}")) === "Running",
      remove: removePod,
    }),
  ],
  "k8s, attached": [
    "own-k8s",
    async () => {
      const pod = `test-${randomUUID()}`;
      await kubectl(
        "run",
        pod,
        `--image=${labCluster().images.gnu}`,
        "--restart=Never",
        "--command",
        "--",
        "sleep",
        "600",
      );
      await kubectl("wait", `pod/${pod}`, "--for=condition=Ready", "--timeout=60s");
      return { ...attached("k8s", { pod }), stop: () => removePod({ pod }) };
    },
  ],
  e2b: [
    "e2b",
    () => ({
      ...labLanes().e2b,
      isRunning: ({ sandboxId }) =>
        Sandbox.getInfo(sandboxId, e2bAccess()).then(
          () => true,
          (error) => (error instanceof SandboxNotFoundError ? false : Promise.reject(error)),
        ),
      remove: ({ sandboxId }) => Sandbox.kill(sandboxId, e2bAccess()),
    }),
  ],
  "e2b, attached": [
    "e2b",
    async () => {
      const sandbox = await Sandbox.create("base", e2bAccess());
      return { ...attached("e2b", { sandboxId: sandbox.sandboxId }), stop: () => sandbox.kill() };
    },
  ],
};
